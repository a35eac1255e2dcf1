"""From posed cut-outs to a first 3D shape."""
