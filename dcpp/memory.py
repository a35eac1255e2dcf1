"""What to tell a user whose run has no memory left."""

# How PyTorch and the libraries under it word it, in a RuntimeError
SIGNS = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc", "ALLOC_FAILED")
MENDS = {
    "generate": "Lower --size, or give fewer or smaller pictures",
    "mesh": "Lower --texture-size or --faces",
    "edit": "Give a smaller --image, or edit a result with a lower --size",
    "scene": "Lower --size",
    "batch": "Lower --size, --texture-size or --faces, or give fewer or smaller pictures",
    "eval": "Lower --views, or add --no-lpips",
    "render": "Lower --size or --frames",
    "train": "Lower the recipe's tiles, batch or window",
}


def out_of_memory(error: Exception, command: str) -> str | None:
    """The message, if that is what the error means."""
    text = str(error)
    if not (isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(s in text for s in SIGNS))):
        return None
    mend = MENDS.get(command, "Close other programs")
    if any(name in text for name in ("CUDA", "CUBLAS", "CUDNN", "MPS")):
        return f"The GPU is out of memory. {mend}; or use --device cpu."
    return f"Out of memory. {mend}."
