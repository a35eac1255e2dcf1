def models() -> None:
    raise NotImplementedError
