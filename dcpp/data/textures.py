"""Random textures: plain paint, mottle, stripes, print and faces."""

from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from dcpp.data.model import Part, plain

SIZE = 96


class Palette:
    """A few colours and textures that the parts of one object share."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        greys = random.uniform(25, 245, (6, 1))
        self.colours = greys + (random.uniform(10, 250, (6, 3)) - greys) * random.uniform(0, 1.5, (6, 1)).clip(max=1)
        self.textures = [self.texture() for _ in range(random.choice([1, 2, 3, 3, 4, 5]))]

    def colour(self) -> tuple[int, ...]:
        return tuple(int(value) for value in self.colours[self.random.integers(len(self.colours))])

    def texture(self) -> np.ndarray:
        random = self.random
        if random.random() < 0.25:
            return plain(self.colour())
        image = Image.new("RGB", (SIZE, SIZE), self.colour())
        draw = ImageDraw.Draw(image)
        for _ in range(random.choice([0, 0, 2, 5, 12, 30])):
            x, y = random.uniform(-0.1, 1, 2) * SIZE
            width, height = np.exp(random.uniform(-3.5, -0.8, 2)) * SIZE
            match random.integers(5):
                case 0:
                    draw.ellipse((x, y, x + width, y + height), self.colour())
                case 1:
                    draw.rectangle((x, y, x + width, y + height), self.colour())
                case 2:
                    draw.rectangle((0, y, SIZE, y + height / 2), self.colour())
                case 3:
                    draw.line((random.uniform(-15, 15, (4, 2)) + np.array([x, y])).ravel().tolist(), self.colour(), 2)
                case _:
                    colour = self.colour()
                    for step in range(random.integers(2, 9)):
                        left = x + step * (width / 3 + 2)
                        draw.rectangle((left, y, left + width / 5, y + height / 3), colour)
        texture = np.asarray(image, np.float32)
        for _ in range(random.integers(3)):
            noise = Image.fromarray(random.standard_normal(2 ** random.integers(2, 7, 2), np.float32))
            mottle = np.asarray(noise.resize((SIZE, SIZE), Image.Resampling.BICUBIC))
            texture = texture * (1 + random.uniform(0.01, 0.1) * mottle[..., None])
        return texture.clip(0, 255).astype(np.uint8)

    def face(self) -> np.ndarray:
        """Eyes and a mouth in the middle, which the primitives put at +Z; often with hair round them."""
        random = self.random
        image = Image.new("RGB", (SIZE, SIZE), self.colour())
        draw = ImageDraw.Draw(image)

        def spot(x: float, y: float, width: float, height: float, colour: tuple[int, ...]) -> None:
            draw.ellipse([SIZE * v for v in (x - width, y - height, x + width, y + height)], colour)

        if random.random() < 0.6:
            spot(0.5, 0.58, random.uniform(0.12, 0.28), random.uniform(0.12, 0.28), self.colour())
        apart, level, eye = random.uniform(0.04, 0.1), random.uniform(0.42, 0.56), random.uniform(0.012, 0.04)
        for x in (0.5 - apart, 0.5 + apart):
            spot(x, level, eye, 2 * eye, (240, 240, 240))
            spot(x, level, 0.7 * eye, 1.5 * eye, (20, 15, 15))
        spot(0.5, level + 0.16, random.uniform(0.01, 0.06), random.uniform(0.005, 0.03), self.colour())
        return np.asarray(image)

    def paint(self, part: Part) -> Part:
        """The part in one of the shared textures, wrapped round it or projected through it."""
        texture, uv = self.textures[self.random.integers(len(self.textures))], part.uv
        if uv is None or self.random.random() < 0.6:
            across = self.random.normal(size=(3, 2))
            mirrored = np.column_stack([np.abs(part.vertices[:, 0]), part.vertices[:, 1:]])
            uv = mirrored @ across / np.ptp(part.vertices, axis=0).max() * self.random.uniform(0.2, 0.7)
        return replace(part, uv=uv, texture=texture)
