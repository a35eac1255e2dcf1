def edit() -> None:
    raise NotImplementedError
