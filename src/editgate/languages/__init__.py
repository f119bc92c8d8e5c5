"""One package for each language, behind the protocol in `base.py`. `registry.py` lists them."""
