"""Random choices, and the materials of homes and offices."""

import colorsys
import math
import random

from pixmend.tasks.depth.rooms.scene import Material, Triple
from pixmend.tasks.depth.rooms.textures import KINDS, VARIANTS


def _linear(hue: float, saturation: float, value: float) -> Triple:
    red, green, blue = colorsys.hsv_to_rgb(hue % 1, saturation, value)
    return red**2.2, green**2.2, blue**2.2


class Decor(random.Random):
    """The standard library's generator, which draws single numbers ten times faster than NumPy's."""

    def chance(self, share: float) -> bool:
        return self.random() < share

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def among(self, **weights: float) -> str:
        return self.choices(list(weights), list(weights.values()))[0]

    def colour(self, **weights: float) -> Triple:
        uniform = self.uniform
        match self.among(**weights):
            case "white":
                return _linear(self.gauss(0.11, 0.1), uniform(0, 0.07), uniform(0.84, 0.96))
            case "beige":
                return _linear(uniform(0.06, 0.14), uniform(0.08, 0.33), uniform(0.6, 0.92))
            case "grey":
                return _linear(self.random(), uniform(0, 0.1), uniform(0.35, 0.8))
            case "black":
                return _linear(self.random(), uniform(0, 0.25), uniform(0.1, 0.3))
            case "wood":
                return _linear(uniform(0.04, 0.1), uniform(0.3, 0.7), uniform(0.25, 0.8))
            case "pastel":
                return _linear(self.random(), uniform(0.08, 0.35), uniform(0.6, 0.92))
            case "leaf":
                return _linear(uniform(0.2, 0.36), uniform(0.4, 0.8), uniform(0.2, 0.55))
            case _:
                return _linear(self.random(), uniform(0.3, 0.85), uniform(0.25, 0.85))

    def textured(self, kind: str, colour: Triple, contrast: float, tile: float, gloss: float = 0) -> Material:
        dark = colour[0] * (1 - contrast), colour[1] * (1 - contrast), colour[2] * (1 - contrast)
        texture = KINDS.index(kind) * VARIANTS + self.randrange(VARIANTS)
        return Material(dark, colour, texture, tile * self.scale(0.7, 1.4), gloss)

    def paint(self, **weights: float) -> Material:
        return self.textured("plaster", self.colour(**weights), self.scale(0.02, 0.2), 2.5, self.scale(0.01, 0.15))

    def wall(self) -> Material:
        kind = self.among(paint=14, plaster=1, ornament=1.2, stripes=0.7, tiles=1, bricks=0.7, planks=1, marble=0.6)
        if kind == "paint":
            return self.paint(white=5, beige=3, grey=1, pastel=2, vivid=0.8, black=0.2)
        colour = self.colour(white=2, beige=3, grey=1, pastel=1, wood=5 * (kind in ("planks", "bricks")), vivid=0.3)
        return self.textured(kind, colour, self.uniform(0.15, 0.75), 1.4, self.scale(0.02, 0.4))

    def floor(self) -> Material:
        kind = self.among(planks=5, tiles=3, plaster=2.5, marble=0.8, ornament=0.4)
        wood = 12 if kind == "planks" else 0.5
        colour = self.colour(wood=wood, beige=3, grey=2.5, white=1.2, black=0.5, vivid=0.5)
        gloss = self.scale(0.01, 0.2) if kind == "plaster" else self.scale(0.15, 1.3)
        return self.textured(kind, colour, self.uniform(0.2, 0.85), 2, gloss)

    def ceiling(self) -> Material:
        if self.chance(0.85):
            return self.paint(white=10, beige=1.5, grey=0.5, pastel=0.3)
        kind = self.among(planks=2, tiles=2, plaster=1, marble=0.5, ornament=0.4)
        colour = self.colour(white=2, grey=1, beige=1, wood=5 * (kind == "planks"))
        return self.textured(kind, colour, self.uniform(0.2, 0.7), 2.2, self.scale(0.02, 0.4))

    def board(self) -> Material:
        """Wood or lacquer."""
        if self.chance(0.5):
            return self.textured("grain", self.colour(wood=5, beige=1), self.uniform(0.2, 0.7), 1, self.scale(0.1, 1))
        return self.paint(white=5, black=2, grey=1.5, beige=1, vivid=0.6)._replace(gloss=self.scale(0.1, 1))

    def front(self, board: Material) -> Material:
        """A panelled door of the same colour."""
        return self.textured("panels", board.light, self.uniform(0.2, 0.8), 0, board.gloss)

    def fabric(self) -> Material:
        kind = self.among(plaster=6, marble=1.5, stripes=1, ornament=1.5, blots=0.5, photo=0.7)
        colour = self.colour(white=2.5, beige=3, grey=3, black=1.2, pastel=1.5, vivid=2, wood=1)
        return self.textured(kind, colour, self.uniform(0.15, 0.85), 0.9)._replace(bevel=self.uniform(0.04, 0.14))

    def metal(self) -> Material:
        return self.paint(black=3, grey=2, white=1, beige=0.7)._replace(gloss=self.scale(0.5, 3))

    def picture(self) -> Material:
        kind = self.among(photo=5, blots=2, ornament=0.5, marble=0.5)
        return self.textured(kind, self.colour(white=4, beige=1, pastel=1), self.uniform(0.7, 1), 0, 0.3)

    def screen(self) -> Material:
        return self.picture() if self.chance(0.2) else self.paint(black=1)._replace(gloss=self.uniform(0.3, 1.2))

    def anything(self) -> Material:
        return self.choice([self.board, self.fabric, self.metal, self.picture, self.picture])()

    def lit(self) -> Material:
        return self.paint(white=2, beige=1)._replace(glow=self.scale(0.8, 12) * self.chance(0.75))

    def outdoors(self) -> Material:
        view = self.textured(self.among(view=6, blots=1, plaster=1), (0.9, 0.95, 1), self.uniform(0.5, 1), 0)
        return view._replace(glow=self.scale(0.7, 9) if self.chance(0.9) else 0.1)
