"""What a change brought: each check's results with the change, held against the base's."""
