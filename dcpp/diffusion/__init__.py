"""New views from a backbone: framing, hints, guidance and sampling."""
