"""The models of bench/model_survey: the smallest of each family, made shorter where its constructor allows."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

CLASSES, WORDS, LENGTH = 10, 40, 12


@dataclass
class Entry:
    build: Callable[[], nn.Module]
    draw: Callable[[int], dict[str, Tensor]]  # So many samples of forward's arguments, and of `label`.


def images(side: int, count: int, label_each_pixel: bool = False, name: str = "x") -> dict[str, Tensor]:
    labels = torch.randint(CLASSES, (count, side, side) if label_each_pixel else (count,))
    return {name: torch.randn(count, 3, side, side), "label": labels}


def sentences(count: int) -> dict[str, Tensor]:
    kept = torch.arange(LENGTH) < torch.randint(LENGTH // 2, LENGTH + 1, (count, 1))
    words = torch.randint(4, WORDS, (count, LENGTH)) * kept
    return {"input_ids": words, "attention_mask": kept.long(), "label": torch.randint(CLASSES, (count,))}


def vision(name: str, side: int = 64, **options: Any) -> Entry:
    """`name` is a function or a class of torchvision.models, or of one of its modules."""

    def build() -> nn.Module:
        import torchvision

        maker = torchvision.models
        for part in name.split("."):
            maker = getattr(maker, part)
        return maker(
            num_classes=CLASSES, **{key: x(torchvision.models) if callable(x) else x for key, x in options.items()}
        )

    return Entry(
        build, partial(images, side, label_each_pixel="segmentation" in name, name="input" if "lraspp" in name else "x")
    )


def timm(name: str, side: int = 64, **options: Any) -> Entry:
    """`name` is a model's, or that of a class of timm.models."""

    def build() -> nn.Module:
        import timm

        maker = getattr(timm.models, name) if name[0].isupper() else partial(timm.create_model, name)
        return maker(num_classes=CLASSES, **options)

    return Entry(build, partial(images, side))


def text(family: str, **options: Any) -> Entry:
    def build() -> nn.Module:
        from transformers import AutoConfig, AutoModelForSequenceClassification

        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 32}
        config = AutoConfig.for_model(family, vocab_size=WORDS, num_labels=CLASSES, pad_token_id=0, **sizes, **options)
        return AutoModelForSequenceClassification.from_config(config)

    return Entry(build, sentences)


def convnext_stages(models: Any) -> list[Any]:
    return [models.convnext.CNBlockConfig(*stage) for stage in [(48, 96, 1), (96, 192, 2), (192, None, 1)]]


def efficientnet_stages(models: Any, fused: bool) -> list[Any]:
    first = models.efficientnet.FusedMBConvConfig if fused else models.efficientnet.MBConvConfig
    later = models.efficientnet.MBConvConfig
    return [first(1, 3, 1, 24, 24, 1), first(4, 3, 2, 24, 48, 2), later(6, 3 if fused else 5, 2, 48, 80, 2)]


ONE_EACH = (1, 1, 1, 1)
SWIN: dict[str, Any] = {
    "patch_size": [4, 4],
    "embed_dim": 48,
    "depths": [2, 2],
    "num_heads": [3, 6],
    "window_size": [7, 7],
}
VIT = {"img_size": 64, "depth": 2}

# fmt: off
TORCHVISION = {
    "resnet": vision("resnet18"),
    "mobilenet_v3": vision("mobilenet_v3_small"),
    "alexnet": vision("alexnet"),
    "convnext": vision("ConvNeXt", 32, block_setting=convnext_stages),
    "densenet": vision("DenseNet", block_config=(2, 2, 2, 2)),
    "efficientnet": vision("EfficientNet", 32, dropout=0.2,
                           inverted_residual_setting=partial(efficientnet_stages, fused=False)),
    "efficientnet_v2": vision("EfficientNet", 32, dropout=0.2,
                              inverted_residual_setting=partial(efficientnet_stages, fused=True)),
    "googlenet": vision("googlenet", aux_logits=False, init_weights=False),
    "inception_v3": vision("inception_v3", 107, aux_logits=False, init_weights=False),
    "maxvit": vision("MaxVit", input_size=(64, 64), stem_channels=32, partition_size=4, block_channels=[32, 64],
                     block_layers=[1, 1], head_dim=16, stochastic_depth_prob=0.0),
    "mnasnet": vision("mnasnet0_5"),
    "mobilenet_v2": vision("mobilenet_v2", width_mult=0.5),
    "regnet": vision("regnet_y_400mf"),
    "resnext": vision("ResNet", block=lambda models: models.resnet.Bottleneck, layers=ONE_EACH, groups=32,
                      width_per_group=4),
    "wide_resnet": vision("ResNet", block=lambda models: models.resnet.Bottleneck, layers=ONE_EACH,
                          width_per_group=128),
    "shufflenet_v2": vision("ShuffleNetV2", stages_repeats=[2, 2, 2], stages_out_channels=[24, 48, 96, 192, 1024]),
    "squeezenet": vision("squeezenet1_1"),
    "swin": vision("SwinTransformer", **SWIN),
    "swin_v2": vision("SwinTransformer", **SWIN, block=lambda models: models.swin_transformer.SwinTransformerBlockV2,
                      downsample_layer=lambda models: models.swin_transformer.PatchMergingV2),
    "vgg": vision("vgg11_bn", 32, init_weights=False),
    "vit": vision("VisionTransformer", image_size=64, patch_size=16, num_layers=2, num_heads=3, hidden_dim=192,
                  mlp_dim=768),
    "deeplab_v3": vision("segmentation.deeplabv3_mobilenet_v3_large", weights_backbone=None),
    "fcn": vision("segmentation.fcn_resnet50", 32, weights_backbone=None),
    "lraspp": vision("segmentation.lraspp_mobilenet_v3_large", weights_backbone=None),
}
TIMM = {
    "beit": timm("beit_base_patch16_224", **VIT, embed_dim=96),
    "byobnet": timm("test_byobnet"),
    "cait": timm("cait_xxs24_224", **VIT),
    "coatnet": timm("coatnet_nano_rw_224", img_size=64, depths=ONE_EACH),
    "convit": timm("convit_tiny", **VIT, local_up_to_layer=1),
    "convmixer": timm("ConvMixer", 42, dim=64, depth=2),
    "convnext_v2": timm("convnextv2_atto", depths=ONE_EACH),
    "crossvit": timm("crossvit_tiny_240", 240, depth=[[1, 1, 0]]),
    "cspnet": timm("cs3darknet_focus_s"),
    "davit": timm("davit_tiny", depths=ONE_EACH, embed_dims=(24, 48, 96, 192)),
    "deit": timm("deit_tiny_distilled_patch16_224", **VIT),
    "dla": timm("dla46_c"),
    "dpn": timm("dpn48b", k_sec=ONE_EACH),
    "eca_resnet": timm("ecaresnet26t", layers=ONE_EACH),
    "edgenext": timm("edgenext_xx_small", depths=(1, 2, 2, 2)),
    "efficientformer": timm("efficientformer_l1", 224, depths=(1, 1, 1, 2), embed_dims=(16, 32, 48, 64)),
    "eva02": timm("eva02_tiny_patch14_224", 56, img_size=56, depth=2),
    "fastvit": timm("fastvit_t8", layers=ONE_EACH),
    "focalnet": timm("FocalNet", depths=ONE_EACH, embed_dim=32),
    "ghostnet": timm("ghostnet_050"),
    "gmlp": timm("gmlp_ti16_224", 32, img_size=32),
    "hiera": timm("hiera_tiny_224", img_size=(64, 64), stages=ONE_EACH, embed_dim=32),
    "inception_next": timm("inception_next_atto", depths=ONE_EACH),
    "levit": timm("levit_128s", img_size=64, depth=(1, 1, 1)),
    "mixer": timm("MlpMixer", img_size=64, embed_dim=128, num_blocks=2),
    "mobilenet_v4": timm("mobilenetv4_conv_small_050"),
    "mobilevit": timm("mobilevit_xxs"),
    "nfnet": timm("test_nfnet"),
    "pit": timm("pit_ti_224", img_size=64, depth=[1, 1, 1]),
    "poolformer": timm("poolformer_s12"),
    "pvt_v2": timm("pvt_v2_b0", depths=ONE_EACH),
    "res2net": timm("res2net50_26w_4s", layers=ONE_EACH),
    "resnest": timm("resnest14d"),
    "resnet_v2": timm("resnetv2_50d_gn", layers=ONE_EACH),
    "sknet": timm("skresnet18", layers=ONE_EACH),
    "tf_efficientnet": timm("tf_efficientnet_lite0"),
    "twins": timm("twins_svt_small", img_size=64, depths=(2, 1, 1, 1)),
    "vovnet": timm("ese_vovnet19b_slim_dw"),
    "xcit": timm("xcit_nano_12_p16_224", **VIT),
}
TRANSFORMERS = {
    "bert": text("bert", intermediate_size=64),
    "distilbert": text("distilbert", hidden_dim=64),
    "gpt2": text("gpt2", use_cache=False),
    "esm": text("esm", intermediate_size=64, position_embedding_type="rotary", token_dropout=True, mask_token_id=4),
}
# fmt: on

LIBRARIES = {"torchvision": TORCHVISION, "transformers": TRANSFORMERS, "timm": TIMM}
MODELS = {f"{library}.{name}": entry for library, entries in LIBRARIES.items() for name, entry in entries.items()}
