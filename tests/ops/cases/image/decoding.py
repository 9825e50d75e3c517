from tests.images import image_file, pixels
from tests.importers.samples.text import text
from tests.ops.case import Call, Case


def decode_image(contents, channels=4, dtype="uint8", frames="first"):
    """The files are lossless. tests/importers compares JPEG with TensorFlow."""
    image = pixels(3, 4)[..., :channels].astype(dtype) * (257 if dtype == "uint16" else 1)
    return image[None] if frames == "all" else image


def samples(make):
    png = text(image_file("PNG", "RGBA", (3, 4)))
    yield Call(png)
    yield Call(png, channels=3, dtype="uint16", frames="all")
    yield Call(text(image_file("BMP", size=(3, 4))), channels=3)


CASES = [
    Case(
        "decode_image",
        decode_image,
        samples,
        [
            (Call("photo.jpg"), "must be the bytes of an image file"),
            (Call(image_file("JPEG")[:700]), "cannot be decoded"),
            (Call("", channels=2), "channels must be"),
        ],
        takes_empty=False,
    )
]
