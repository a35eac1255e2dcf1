def scene() -> None:
    raise NotImplementedError
