"""Tiny randomly initialised encoders, saved as transformers saves real ones."""

import json
import string
from pathlib import Path

import torch

MEAN, STD = [0.4, 0.5, 0.6], [0.2, 0.25, 0.3]
WORDS = ["good", "bad", "film", "the", "a", "is", "not"]
_TRANSFORMER = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 32,
    "initializer_range": 0.3,
}


def write_tiny_resnet(folder, seed=0):
    """32 pixels a side in, a 4 × 4 last map, and 16 features out. Returns the folder."""
    from transformers import ResNetConfig, ResNetModel

    config = ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1], layer_type="basic")
    _save(ResNetModel, config, folder, seed)
    return _write_processor(folder, "ConvNextImageProcessor", {"shortest_edge": 32}, crop_pct=0.875)


def write_tiny_vit(folder, seed=0):
    """Saved with a classifier and no pooler, like google/vit-base-patch16-224."""
    from transformers import ViTConfig, ViTForImageClassification

    config = ViTConfig(image_size=32, patch_size=8, **_TRANSFORMER)
    _save(ViTForImageClassification, config, folder, seed)
    return _write_processor(folder, "ViTImageProcessor", {"height": 32, "width": 32})


def write_tiny_text_encoder(folder, seed=0):
    """A BERT with 16 features and 64 positions, which spells out all but a few words."""
    from transformers import BertConfig, BertModel, BertTokenizer

    symbols = string.ascii_lowercase + string.digits
    pieces = [*symbols, *(f"##{symbol}" for symbol in symbols), *string.punctuation]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, *pieces])
    config = BertConfig(vocab_size=len(tokens), max_position_embeddings=64, **_TRANSFORMER)
    _save(BertModel, config, folder, seed)
    BertTokenizer({token: number for number, token in enumerate(tokens)}).save_pretrained(folder)
    return Path(folder)


def _save(model_type, config, folder, seed):
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        model = model_type(config)
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # A new one would be the identity.
                layer.running_mean.uniform_(-0.1, 0.1)
                layer.running_var.uniform_(0.8, 1.2)
        model.save_pretrained(folder)


def _write_processor(folder, kind, size, **more):
    settings = {"image_processor_type": kind, "size": size, "image_mean": MEAN, "image_std": STD}
    (Path(folder) / "preprocessor_config.json").write_text(json.dumps(settings | more))
    return Path(folder)
