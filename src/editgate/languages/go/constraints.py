"""Which build takes a Go file in, by its name and its `//go:build` line."""

import platform
import posixpath
import re
import sys
from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import combinations, product

_COMMON = ("linux", "darwin", "windows", "freebsd", "openbsd", "netbsd")
_ON_LINUX = "riscv64 ppc64le ppc64 s390x loong64 mips mipsle mips64 mips64le"
# Systems with their processors, the commonest first.
_TARGETS = [
    *((system, cpu) for cpu in ("amd64", "arm64", "386", "arm") for system in _COMMON),
    *product(["linux"], _ON_LINUX.split()),
    *product(("dragonfly", "solaris", "illumos", "plan9", "hurd", "nacl"), ["amd64"]),
    *product(("js", "wasip1"), ["wasm"]),
    *product(("android", "ios"), ["arm64"]),
    ("aix", "ppc64"),
    ("zos", "s390x"),
]
_NOT_UNIX = ("windows", "plan9", "js", "wasip1", "zos", "nacl")
_KIND_OF = {"android": "linux", "illumos": "solaris", "ios": "darwin"}
_PLACES = {name for target in _TARGETS for name in target}
_ALWAYS = r"gc|go1\.\d+"
# By custom, no build is given these.
_NEVER = ("ignore", "tools", "generate", "gccgo")
_MOST_TAGS = 3


@dataclass(frozen=True)
class Build:
    system: str
    processor: str
    tags: tuple[str, ...] = ()
    cgo: bool | None = None  # None leaves it to go, which has it on only for its own machine

    @classmethod
    def usual(cls, in_docker: bool) -> "Build":
        """What `go build` makes when it is told nothing."""
        machine = platform.machine().lower()
        processor = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
        return cls("linux" if in_docker else sys.platform, processor)

    def is_for(self, other: "Build") -> bool:
        """Whether both are for the same kind of machine."""
        return (self.system, self.processor) == (other.system, other.processor)

    def command(self, verb: str) -> list[str]:
        tags = [f"-tags={','.join(self.tags)}"] if self.tags else []
        cgo = [] if self.cgo is None else [f"CGO_ENABLED={self.cgo:d}"]
        return [f"GOOS={self.system}", f"GOARCH={self.processor}", *cgo, "go", verb, *tags]


def build_for(path: str, source: str, usual: Build) -> Build | None:
    """The one nearest to the usual that takes this file in, if any does."""
    parts = posixpath.basename(path).removesuffix(".go").removesuffix("_test").split("_")[1:]
    named = {part for part in parts[-2:] if part in _PLACES and parts[-1] in _PLACES}
    tokens = re.findall(r"[\w.]+|&&|\|\||[!()]", _constraint(source))
    words = {word for word in tokens if re.match(r"\w", word)}
    given = {word for word in words if re.fullmatch(_ALWAYS, word)}
    free = sorted(words - given - _PLACES - {"unix", "cgo", *_NEVER})
    plain = [usual, replace(usual, cgo=False)]
    plain += (Build(system, processor) for system, processor in _TARGETS)
    for count in range(_MOST_TAGS + 1):
        for tags, build in product(combinations(free, count), plain):
            true = {build.system, build.processor, _KIND_OF.get(build.system, ""), *tags, *given}
            true |= {"unix"} if build.system not in _NOT_UNIX else set()
            true |= {"cgo"} if build == usual else set()
            if named <= true and _holds(tokens, true):
                return Build(build.system, build.processor, tags, build.cgo)
    return None


def _constraint(source: str) -> str:
    """The file's condition, in the newer of its two spellings."""
    head = re.split(r"(?m)^package\b", source, maxsplit=1)[0]
    if new := re.search(r"(?m)^//go:build (.*)", head):
        return new[1]
    lines = re.findall(r"(?m)^// ?\+build (.*)", head)
    return " && ".join(f"({'||'.join(line.split()).replace(',', '&&')})" for line in lines)


def _holds(tokens: list[str], true: Collection[str]) -> bool:
    """Each operator in turn is worked out, tightest first, until one digit is left."""
    text = "".join(str(int(t in true)) if re.match(r"\w", t) else t for t in tokens) or "1"
    while inner := re.search(r"\(([^()]*)\)|^(?![01]$)([^()]+)$", text):
        flat = (inner[1] or inner[2] or "").replace("!!", "").replace("!0", "1").replace("!1", "0")
        value = any("0" not in choice for choice in flat.split("||"))
        text = f"{text[: inner.start()]}{int(value)}{text[inner.end() :]}"
    return text == "1"
