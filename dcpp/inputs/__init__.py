"""From the user's files to posed cut-outs."""
