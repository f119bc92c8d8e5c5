# Tests every single edit, keeps changes small, and lets nothing through unchecked.
# Lines that no test runs are named, as under any policy; here their mutants reject the change.
# It suits code with quick tests. The agent must make each step whole: a test with its code.
version: 1
depth: {edit: affected, finish: full}
on_error: block

criteria:
  - no_secrets: true
  - needs_test: true
  - mutants: 30s
  - max_changed_lines: 400
  - protect: [".github/**", ".gitlab-ci.yml", "**/migrations/**"]
    severity: review

retry:
  attempts: 3
  stop_on_repeat: true
  undo: true

escalate:
  - person: {expires: 7d}
