"""Laying a transparent picture on a background against which its content can be seen."""

from PIL import Image, ImageFilter

_BACKGROUNDS = (255, 0, 128)  # White is best, then black. Grey is for both light and dark content.
_CONTRAST = 48  # Of 255. A brightness this near to the background's is hard to see.
_MOST_HIDDEN = 0.05


def flattened(picture: Image.Image) -> Image.Image:
    if not picture.has_transparency_data:
        return picture
    alpha = picture.getchannel("A")
    result = Image.new("RGB", picture.size, (_background(picture, alpha),) * 3)
    result.paste(picture.convert("RGB"), mask=alpha)
    return result


def _background(picture: Image.Image, alpha: Image.Image) -> int:
    """Only the content's outline meets the background, so only that decides."""
    used = [level for level, pixels in enumerate(alpha.histogram()) if pixels]
    if len(used) == 1:
        return _BACKGROUNDS[0]
    content = alpha.point(lambda level: 255 * (level > (used[0] + used[-1]) / 2))
    outline = content.filter(ImageFilter.FIND_EDGES)
    # The filter leaves the outermost pixels as they were.
    inside = (1, 1, max(1, picture.width - 1), max(1, picture.height - 1))
    counts = picture.convert("L").crop(inside).histogram(outline.crop(inside))

    def hidden(background: int) -> float:
        near = counts[max(0, background - _CONTRAST) : background + _CONTRAST]
        return max(sum(near), sum(counts) * _MOST_HIDDEN)

    return min(_BACKGROUNDS, key=hidden)
