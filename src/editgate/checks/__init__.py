"""Running compilers, linters and test suites on a copy, whatever their language."""
