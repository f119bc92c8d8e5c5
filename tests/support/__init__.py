"""What the tests share: one module for repositories, and one for each part of the source."""
