"""The names under which a run finds its features among its inputs."""


def features_role(split: str, noise: float, shuffled: bool) -> str:
    """Each shard's role is this, followed by its number."""
    return f"features/{split}{' shuffled' * shuffled}{f' noise={float(noise)}' * bool(noise)}/"
