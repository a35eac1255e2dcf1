def batch() -> None:
    raise NotImplementedError
