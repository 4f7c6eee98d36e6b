"""Decodes an image file in the graph, for `serving_default`, to the pixels of `read_photo`.

TensorFlow's decoders allocate whatever a header asks for, misread some kinds of file, and abort
the process at an animated WebP. So each header is read here first. What cannot be decoded safely
and exactly raises `tf.errors.InvalidArgumentError`.
"""

from collections.abc import Callable

import tensorflow as tf

from dnoc_tf.formats import photos

_GREYS = bytes(level for level in range(256) for _ in "RGB")
"""A GIF's palette in which each index is its own colour."""
_MAX_GIF_EXTENSIONS, _MAX_EXTENSION_BLOCKS, _MAX_FRAME_BLOCKS = 16, 1 << 13, 1 << 18
"""A block holds up to 255 bytes, and takes one turn of a loop."""
_ORIENTATION_TAG, _TAG_BYTES, _MAX_TAGS = (0x01, 0x12), 12, 256


def decode_image(encoded: tf.Tensor) -> tf.Tensor:
    """A JPEG, PNG, WebP, GIF or BMP file as upright uint8 RGB, [height, width, 3]."""
    fits = tf.strings.length(encoded) <= photos.MAX_FILE_BYTES
    file = _if(fits, encoded, f"The image is over the limit of {photos.MAX_FILE_BYTES >> 20} MB.")
    decoders: list[tuple[tf.Tensor, Callable[[], tf.Tensor]]] = [
        (_has(file, 0, b"\xff\xd8\xff"), lambda: _jpeg(file)),
        (_has(file, 0, b"\x89PNG\r\n\x1a\n") & _has(file, 12, b"IHDR"), lambda: _png(file)),
        (_has(file, 0, b"RIFF") & _has(file, 8, b"WEBP"), lambda: _webp(file)),
        (_has(file, 0, b"GIF8"), lambda: _gif(file)),
        (_has(file, 0, b"BM"), lambda: _bmp(file)),
    ]
    fitting = tf.stack([starts_so for starts_so, _ in decoders])
    place = tf.argmax(tf.cast(fitting, tf.int32), output_type=tf.int32)
    place = _if(tf.reduce_any(fitting), place, "The image is not a JPEG, PNG, WebP, GIF or BMP.")
    image = tf.switch_case(place, [decode for _, decode in decoders])
    return tf.ensure_shape(image, [None, None, 3])


def _if(condition: tf.Tensor, value: tf.Tensor, refusal: str) -> tf.Tensor:
    """The value, which nothing can use before the condition has been checked."""
    with tf.control_dependencies([tf.debugging.Assert(condition, [refusal])]):
        return tf.identity(value)


def _if_small(file: tf.Tensor, width: tf.Tensor, height: tf.Tensor) -> tf.Tensor:
    pixels = tf.abs(tf.cast(width, tf.float64) * tf.cast(height, tf.float64))
    refusal = f"The image is over the limit of {photos.MAX_PIXELS // 10**6} megapixels."
    return _if(pixels <= photos.MAX_PIXELS, file, refusal)


def _slice(file: tf.Tensor, at: tf.Tensor | int, size: tf.Tensor | int) -> tf.Tensor:
    """Shorter, or empty, where the file ends too early."""
    start = tf.minimum(tf.cast(at, tf.int64), tf.cast(tf.strings.length(file), tf.int64))
    return tf.strings.substr(file, start, tf.cast(size, tf.int64))


def _has(file: tf.Tensor, at: tf.Tensor | int, text: bytes) -> tf.Tensor:
    return tf.equal(_slice(file, at, len(text)), text)


def _number(
    file: tf.Tensor, at: tf.Tensor | int, size: int = 1, big_endian: tf.Tensor | bool = False
) -> tf.Tensor:
    """The unsigned int64 in `size` bytes. Past the end, bytes are 0."""
    digits = tf.cast(_rows(_slice(file, at, size), 1, size)[0], tf.int64)
    weights = tf.constant([256**place for place in range(size)], tf.int64)
    return tf.reduce_sum(digits * tf.where(big_endian, tf.reverse(weights, [0]), weights), -1)


def _flag(bits: tf.Tensor, value: int) -> tf.Tensor:
    return tf.equal(bits // value % 2, 1)


def _after(file: tf.Tensor, marker: bytes) -> tf.Tensor:
    """What follows the first marker, or nothing."""
    parts = tf.strings.split(file, marker, maxsplit=1)
    return tf.concat([parts, [b""]], 0)[1]


def _rows(table: tf.Tensor, count: int, width: int) -> tf.Tensor:
    """Bytes as uint8 [count, width], cut short or filled up with zeros."""
    return tf.reshape(tf.io.decode_raw(table, tf.uint8, fixed_length=count * width), [count, width])


def _jpeg(file: tf.Tensor) -> tf.Tensor:
    shape = tf.image.extract_jpeg_shape(file)
    # The default method is faster, but its pixels are not the ones that training saw.
    image = tf.io.decode_jpeg(
        _if_small(file, shape[1], shape[0]), channels=3, dct_method="INTEGER_ACCURATE"
    )
    return _upright(image, _orientation(file, _after(file, b"Exif\0\0")))


def _png(file: tf.Tensor) -> tf.Tensor:
    file = _if_small(file, _number(file, 16, 4, True), _number(file, 20, 4, True))
    deep, colour_type = tf.equal(_number(file, 24), 16), _number(file, 25)
    keyed = tf.not_equal(_after(tf.strings.split(file, b"IDAT", maxsplit=1)[0], b"tRNS"), b"")

    def transparent() -> tf.Tensor:
        usable = _if(~(deep & keyed), file, "A 16-bit PNG with a colour key is not decoded.")
        return _filled(tf.io.decode_png(usable, channels=4))

    # Asked for an alpha channel that is not there, TensorFlow makes a wrong one below 8 bits.
    image = tf.case(
        [
            (deep & tf.equal(colour_type, 0), lambda: _deep_grey(file)),
            (keyed | _flag(colour_type, 4), transparent),
        ],
        lambda: tf.io.decode_png(file, channels=3),
    )
    return _upright(image, _orientation(file, _after(file, b"eXIf")))


def _deep_grey(file: tf.Tensor) -> tf.Tensor:
    """As in `read_photo`, white is the first usual depth that holds the values."""
    grey = tf.cast(tf.io.decode_png(file, channels=1, dtype=tf.uint16), tf.int32)
    whites = tf.constant([1 << bits for bits in photos.GREY_DEPTHS])
    white = tf.reduce_min(tf.where(tf.reduce_max(grey) < whites, whites, whites[-1]))
    return tf.tile(tf.cast(grey * 256 // white, tf.uint8), [1, 1, 3])


def _webp(file: tf.Tensor) -> tf.Tensor:
    extended, lossless = _has(file, 12, b"VP8X"), _has(file, 12, b"VP8L")
    known = extended | lossless | _has(file, 12, b"VP8 ")
    animated = extended & _flag(_number(file, 20), 2)
    file = _if(known & ~animated, file, "An animated or damaged WebP is not decoded.")
    side, packed = 1 << 14, _number(file, 21, 4)
    size = tf.where(
        extended,
        tf.stack([_number(file, 24, 3), _number(file, 27, 3)]) + 1,
        tf.where(
            lossless,
            tf.stack([packed, packed // side]) % side + 1,
            tf.stack([_number(file, 26, 2), _number(file, 28, 2)]) % side,
        ),
    )
    image = tf.io.decode_image(_if_small(file, size[0], size[1]), expand_animations=False)
    image = tf.cond(tf.equal(tf.shape(image)[2], 4), lambda: _filled(image), lambda: image)
    return _upright(image, _orientation(file, _slice(_after(file, b"EXIF"), 4, -1)))


def _gif(file: tf.Tensor) -> tf.Tensor:
    """The first frame is cut out and decoded to its indices, as TensorFlow knows no transparency.

    It would also decode every further frame, whatever their number and size.
    """

    def palette_bytes(flags: tf.Tensor) -> tf.Tensor:
        return tf.cast(_flag(flags, 128), tf.int64) * 3 * 2 ** (flags % 8 + 1)

    def end_of_blocks(at: tf.Tensor, limit: int) -> tf.Tensor:
        def step(at: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            return at + size + 1, _number(file, at + size + 1)

        at, size = tf.while_loop(
            lambda _, size: size > 0, step, (at, _number(file, at)), maximum_iterations=limit
        )
        return _if(tf.equal(size, 0), at + 1, "The GIF's first frame is too long to be decoded.")

    def skip_extension(at: tf.Tensor, clear: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        names_one = _has(file, at + 1, b"\xf9") & _flag(_number(file, at + 3), 1)
        clear = tf.where(names_one, _number(file, at + 6), clear)
        return end_of_blocks(at + 2, _MAX_EXTENSION_BLOCKS), clear

    file = _if_small(file, _number(file, 6, 2), _number(file, 8, 2))
    shared = palette_bytes(_number(file, 10))
    at, clear = tf.while_loop(
        lambda at, _: _has(file, at, b"!"),
        skip_extension,
        (13 + shared, tf.constant(-1, tf.int64)),  # No index is transparent.
        maximum_iterations=_MAX_GIF_EXTENSIONS,
    )
    size, flags = _slice(file, 6, 4), _number(file, at + 9)
    whole_frame, own = tf.strings.join([b",\0\0\0\0", size]), palette_bytes(flags)
    usable = tf.equal(_slice(file, at, 9), whole_frame) & (shared + own > 0)
    start = _if(usable, at + 10 + own, "A GIF whose first frame does not fill it is not decoded.")
    data = _slice(file, start, end_of_blocks(start + 1, _MAX_FRAME_BLOCKS) - start)
    interlacing = tf.where(_flag(flags, 64), b"\x40", b"\0")
    frame = [b"GIF89a", size, b"\xf7\0\0" + _GREYS, whole_frame, interlacing, data, b";"]
    indices = tf.io.decode_gif(tf.strings.join(frame))[0, ..., 0]
    table = tf.where(own > 0, _slice(file, at + 10, own), _slice(file, 13, shared))
    opacity = tf.where(tf.equal(tf.range(256, dtype=tf.int64), clear), 0, 255)
    rgba = tf.concat([_rows(table, 256, 3), tf.cast(opacity[:, None], tf.uint8)], 1)
    return _filled(tf.gather(rgba, tf.cast(indices, tf.int32)))


def _bmp(file: tf.Tensor) -> tf.Tensor:
    header, bits, compression = _number(file, 14, 4), _number(file, 28, 2), _number(file, 30, 4)
    plain = tf.equal(compression, 0) & tf.reduce_any(tf.equal(bits, [8, 24, 32]))
    masked = tf.equal(compression, 3) & tf.equal(bits, 32)
    masked &= _has(file, 54, b"\0\0\xff\0" + b"\0\xff\0\0" + b"\xff\0\0\0")  # Red, green, blue.
    refusal = "A BMP is decoded only if it has 8, 24 or 32 bits and no compression."
    file = _if((header >= 40) & (plain | masked), file, refusal)
    height = _number(file, 22, 4)  # It is signed.
    image = tf.io.decode_bmp(
        _if_small(file, _number(file, 18, 4), tf.minimum(height, (1 << 32) - height))
    )

    def from_palette() -> tf.Tensor:
        table = _slice(file, 14 + header, _number(file, 10, 4) - 14 - header)
        colours = tf.reverse(_rows(table, 256, 4)[:, :3], [1])  # Blue is stored first.
        return tf.gather(colours, tf.cast(image[..., 0], tf.int32))

    has_alpha = masked & (header >= 56) & _has(file, 66, b"\0\0\0\xff")
    cases = [(tf.equal(bits, 8), from_palette), (has_alpha, lambda: _filled(image))]
    return tf.case(cases, lambda: image[..., :3])


def _filled(rgba: tf.Tensor) -> tf.Tensor:
    """Lays an image over white, or over black if it is light, as `read_photo` does."""
    colour, opacity = tf.cast(rgba[..., :3], tf.int32), tf.cast(rgba[..., 3:], tf.int32)
    dark = tf.reduce_min(colour, -1, keepdims=True) < photos.LIGHT
    visible, visibly_dark = (
        tf.reduce_sum(tf.cast(part, tf.int64)) for part in (opacity, tf.where(dark, opacity, 0))
    )
    backdrop = tf.where(100 * visibly_dark < photos.MIN_DARK_PERCENT * visible, 0, 255)
    return tf.cast((colour * opacity + backdrop * (255 - opacity) + 127) // 255, tf.uint8)


def _orientation(file: tf.Tensor, exif: tf.Tensor) -> tf.Tensor:
    """The tag in `exif`, which is laid out as a TIFF file, or else that in the file's XMP."""
    exif = _slice(exif, tf.where(_has(exif, 0, b"Exif\0\0"), 6, 0), 1 << 16)
    big_endian = _has(exif, 0, b"MM\0*")
    start = _number(exif, 4, 4, big_endian)
    count = tf.where(big_endian | _has(exif, 0, b"II*\0"), _number(exif, start, 2, big_endian), 0)
    tags = _rows(_slice(exif, start + 2, _TAG_BYTES * count), _MAX_TAGS, _TAG_BYTES)
    key = tf.where(big_endian, _ORIENTATION_TAG, _ORIENTATION_TAG[::-1])
    is_it = tf.reduce_all(tf.equal(tf.cast(tags[:, :2], tf.int32), key), 1)
    place = tf.argmax(tf.cast(is_it, tf.int32))
    tagged = _number(exif, start + 2 + _TAG_BYTES * place + 8, 2, big_endian)
    xmp = _after(file, b"tiff:Orientation")  # An attribute or an element.
    digit = _number(xmp, tf.where(_has(xmp, 0, b'="'), 2, 1))
    return tf.where(tf.reduce_any(is_it), tagged, digit - ord("0"))


def _upright(image: tf.Tensor, orientation: tf.Tensor) -> tf.Tensor:
    def among(*values: int) -> tf.Tensor:
        return tf.reduce_any(tf.equal(orientation, values))

    turned = tf.cond(among(5, 6, 7, 8), lambda: tf.transpose(image, [1, 0, 2]), lambda: image)
    mirrored = tf.cond(among(2, 3, 6, 7), lambda: tf.reverse(turned, [1]), lambda: turned)
    return tf.cond(among(3, 4, 7, 8), lambda: tf.reverse(mirrored, [0]), lambda: mirrored)
