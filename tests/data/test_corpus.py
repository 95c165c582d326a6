"""The Corpus type, its files and its images."""

import shutil
import struct
import zlib

import numpy as np
import pytest
from layouts import write_layout
from PIL import Image

from biaslab._errors import UserError
from biaslab.data._corpus_files import open_split, save_corpus
from biaslab.data._images import read_image
from biaslab.data.corpus import Corpus, Examples
from biaslab.data.own.loading import image_folder
from biaslab.data.published.loading import load_corpus


def test_a_cap_keeps_shares_and_a_row_of_every_group():
    groups = np.repeat(range(4), [600, 2, 98, 300])
    rows = Examples([str(row) for row in range(1000)], groups // 2, groups % 2, groups=groups)
    corpus = Corpus("text", {"train": rows}, ("a", "b"))
    capped = corpus.capped(101).splits["train"]
    assert np.bincount(capped.groups).tolist() == [60, 1, 10, 30]
    kept = [int(text) for text in capped.inputs]
    assert kept == sorted(kept)
    assert (groups[kept] == capped.groups).all()
    assert corpus.capped(2).splits["train"].y.tolist() == [0, 1]
    assert corpus.capped(5000).splits["train"].inputs == rows.inputs


def test_columns_of_another_length_are_refused():
    with pytest.raises(ValueError, match="2 inputs, but 3 attribute"):
        Examples(["a", "b"], np.zeros(2), np.zeros(3))


@pytest.mark.parametrize("name", ["cifar10", "camelyon17", "civilcomments"])
def test_a_saved_corpus_opens_after_its_data_has_moved(name, tmp_path):
    root = write_layout(name, tmp_path)
    corpus = load_corpus(name, tmp_path, verify=False)
    before = corpus.splits["val"]
    expected = [np.asarray(item) for item in before.inputs]
    save_corpus(corpus, tmp_path / "saved")
    moved = shutil.move(root, tmp_path / "moved")
    after = open_split(tmp_path / "saved", "val", moved, labels=True)
    for column in ("y", "attribute", "environment", "groups"):
        np.testing.assert_array_equal(getattr(after, column), getattr(before, column))
    (tmp_path / "saved" / "val_labels.npz").unlink()
    inputs = open_split(tmp_path / "saved", "val", moved, labels=False)
    np.testing.assert_array_equal([np.asarray(item) for item in inputs], expected)
    np.testing.assert_array_equal(np.asarray(inputs[-3:][np.int64(0)]), expected[-3])


def _palette():
    image = Image.new("P", (2, 2), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


@pytest.mark.parametrize(
    ("image", "name", "options", "colour"),
    [
        (Image.new("L", (2, 2), 77), "grey.png", {}, (77, 77, 77)),
        (Image.new("1", (2, 2), 1), "bits.png", {}, (255, 255, 255)),
        (_palette(), "palette.gif", {}, (10, 20, 30)),
        (_palette(), "clear.png", {"transparency": 1}, (255, 255, 255)),
        (Image.new("RGBA", (2, 2), (255, 0, 0, 51)), "alpha.png", {}, (255, 204, 204)),
        (Image.new("LA", (2, 2), (0, 0)), "grey_alpha.png", {}, (255, 255, 255)),
        (Image.new("I;16", (2, 2), 257 * 100), "deep.png", {}, (100, 100, 100)),
        (Image.new("F", (2, 2), 0.2), "float.tif", {}, (51, 51, 51)),
        (Image.new("CMYK", (2, 2), (0, 255, 255, 0)), "print.tif", {}, (255, 0, 0)),
        (Image.new("RGB", (2, 2), (1, 2, 3)), "misnamed.jpg", {"format": "PNG"}, (1, 2, 3)),
    ],
)
def test_every_kind_of_image_becomes_rgb(image, name, options, colour, tmp_path):
    image.save(tmp_path / name, **options)
    read = read_image(tmp_path / name)
    assert (read.mode, read.getpixel((0, 0))) == ("RGB", colour)


def test_a_photo_is_turned_upright(tmp_path):
    pixels = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    exif = Image.Exif()
    exif[0x0112] = 6  # to be shown a quarter turn clockwise
    Image.fromarray(pixels).save(tmp_path / "turned.png", exif=exif)
    np.testing.assert_array_equal(read_image(tmp_path / "turned.png"), np.rot90(pixels, -1))


def test_an_unreadable_image_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "cut.jpg")
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "cut.jpg").read_bytes()[:900])
    (tmp_path / "page.jpg").write_text("<html>")
    Image.new("F", (2, 2), -3).save(tmp_path / "signed.tif")
    reasons = {"cut.jpg": "truncated", "page.jpg": "no format", "gone.jpg": "does not exist"}
    for name, reason in {**reasons, "signed.tif": "between 0 and 1"}.items():
        with pytest.raises(UserError, match=f"{name}.*{reason}"):
            read_image(tmp_path / name)


def write_deep_colour_png(path, values):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = struct.pack(">IIBBBBB", *values.shape[1::-1], 16, 2, 0, 0, 0)
    lines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(lines)) + chunk(b"IEND", b"")
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_images_of_16_bits_share_one_scale_that_suits_the_bits_in_use(white, colour, tmp_path):
    rng, expected = np.random.default_rng(0), {}
    for number in range(10):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        name = f"{'ab'[number % 2]}/{number}.png"
        shown = rng.integers(10, 30 + 20 * number, (8, 8, 3 if colour else 1))
        expected[name], values = np.broadcast_to(shown, (8, 8, 3)), np.rint(shown * white / 255)
        if colour:
            write_deep_colour_png(tmp_path / name, values)
        else:
            Image.fromarray(values[..., 0].astype(np.uint16)).save(tmp_path / name)
    save_corpus(image_folder(tmp_path), tmp_path / "saved")
    for split in ("train", "val", "test"):
        images = open_split(tmp_path / "saved", split, tmp_path, labels=False)
        for name, image in zip(images.paths, images, strict=True):
            np.testing.assert_array_equal(image, expected[name])


def test_one_saturated_image_does_not_darken_the_others(tmp_path):
    for number in range(20):
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        values = np.full((4, 4), 65535 if number == 7 else 100 + number, np.uint16)
        Image.fromarray(values).save(tmp_path / f"{'ab'[number % 2]}/{number}.png")
    splits = image_folder(tmp_path).splits.values()
    shades = {image.getpixel((0, 0))[0] for rows in splits for image in rows.inputs}
    assert shades == {*range(100, 120), 255} - {107}
