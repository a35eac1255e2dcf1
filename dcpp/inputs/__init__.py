"""From the user's files to posed cut-outs. Imports no torch, unless a photo needs a model to cut it out."""
