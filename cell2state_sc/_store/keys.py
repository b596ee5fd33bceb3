"""The names under which a fit and its results are stored. docs/data.md describes them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keys:
    key: str

    @property
    def embedding(self) -> str:
        return f"X_{self.key}"

    @property
    def umap(self) -> str:
        return f"X_{self.key}_umap"

    def __call__(self, field: str) -> str:
        return f"{self.key}_{field}"

    def prediction(self, outcome: str) -> str:
        return self(f"predicted_{storable(outcome)}")

    def errors(self, outcome: str) -> str:
        return self(f"se_{storable(outcome)}")


def storable(name: str) -> str:
    """A name that h5ad and zarr take as a key, different for different names."""
    return name.replace("%", "%25").replace("/", "%2F").replace("\\", "%5C") if name.strip(".") else "%2E" * len(name)


def check_name(argument: str, name: object) -> None:
    if not isinstance(name, str) or not name or storable(name) != name:
        raise ValueError(
            f"`{argument}` must be a name without '/', '\\' or '%', so that it can be saved, not {name!r}."
        )
