"""Values that several flags take."""


def count_or_share(text: str) -> int | float:
    try:
        return int(text) if text.strip().isdigit() else float(text)
    except ValueError:
        raise ValueError(f"{text!r} is neither a count, such as 20, nor a share, such as 0.05.") from None
