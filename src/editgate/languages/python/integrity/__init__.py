"""The integrity rules' reading of Python source."""
