"""MOVIS: new views of a picture that holds several objects."""
