"""Other tools' eval formats, in and out."""
