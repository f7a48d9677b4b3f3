"""transformers 4 builds its causal masks with a vmap that an archive cannot hold. Broadcasting gives the same masks."""

import contextlib
import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import Tensor

MaskFunction = Callable[..., Tensor]  # Of the indices of the sample, the head, the query and the key.


def broadcast(function: MaskFunction) -> MaskFunction:
    def mask(*indices: Tensor) -> Tensor:
        spread = [index[(slice(None), *[None] * (3 - axis))] for axis, index in enumerate(indices)]
        return function(*spread).expand([index.size(0) for index in indices])

    return mask


def of_padding(padding: Tensor) -> MaskFunction:
    return lambda _sample, _head, _query, key: torch.index_select(padding, 1, key)[:, None, None]


def without_vmap() -> contextlib.AbstractContextManager[Any]:
    module = sys.modules.get("transformers.masking_utils")
    patches: dict[str, Any] = {"_vmap_for_bhqkv": broadcast, "padding_mask_function": of_padding}
    if not all(hasattr(module, name) for name in [*patches, "TransformGetItemToIndex"]):
        return contextlib.nullcontext()
    return mock.patch.multiple(module, TransformGetItemToIndex=contextlib.nullcontext, **patches)
