from metagrove.methods.settings import MODELS


def estimator_name(method: str) -> str:
    return MODELS[method]
