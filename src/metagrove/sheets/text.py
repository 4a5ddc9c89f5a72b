from metagrove.text import fold, header_key, tidy

__all__ = ["fold", "header_key", "tidy"]
