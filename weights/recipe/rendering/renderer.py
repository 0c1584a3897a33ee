"""Meshes to pixels, with OpenGL. Mesa's software renderer is enough."""

from dataclasses import dataclass

import cv2
import moderngl
import numpy as np

from simulator.cameras import Camera
from simulator.maths import Array, Random, pick, unit, vector

from . import assets
from .meshes import Image, Mesh, Part

VERTEX = """#version 330
uniform mat3 axes; uniform vec3 eye; uniform vec2 focal;
in vec3 point, normal; in vec2 uv; in vec3 colour, finish;
out vec3 place, facing, paint; out vec2 at, look; flat out float part;
void main() {
    vec3 seen = axes * (point - eye);
    gl_Position = vec4(seen.xy * focal, -1.02 * seen.z - 0.2, -seen.z);
    place = point; facing = normal; paint = colour; at = uv; look = finish.xy; part = finish.z;
}"""
FRAGMENT = """#version 330
uniform sampler2D picture; uniform vec3 eye, sky, sun, sunlight, fill, filllight, dapple; uniform float falloff;
in vec3 place, facing, paint; in vec2 at, look; flat in float part;
out vec4 pixel;
void main() {
    vec4 texel = mix(vec4(1), texture(picture, at), look.x);
    if (texel.a < 0.4) discard;
    vec3 back = eye - place, view = normalize(back), n = normalize(facing);
    n *= sign(dot(n, view));
    // Pillars and trees break the sunlight into bands.
    float lit = smoothstep(0.3, 0.4, abs(fract(dot(place, dapple)) - 0.5) * 2.0);
    vec3 light = sky * (0.7 + 0.3 * n.y) * clamp(0.6 + place.y, 0.3, 1.0)
        + sunlight * lit * max(dot(n, sun), 0.0) + filllight * max(dot(n, fill), 0.0);
    float shine = max(dot(n, normalize(view + fill)), 0.0), edge = 1.0 - dot(n, view);
    shine *= shine; shine *= shine; shine *= shine; shine *= shine; shine *= shine;
    vec3 linear = texel.rgb * paint;
    linear = linear * linear * light + look.y * 0.35 * (shine * filllight + edge * edge * edge * sky);
    pixel = vec4(sqrt(linear / (1.0 + falloff * pow(dot(back, back), 2.0))), part / 255.0);
}"""


@dataclass(frozen=True)
class Light:
    """By day, at night, or from an infrared lamp beside the camera."""

    kind: str
    sky: Array
    sun: Array
    sunlight: Array
    fill: Array
    filllight: Array
    dapple: Array

    @staticmethod
    def random(rng: Random, kind: str | None = None) -> "Light":
        kind = kind or pick(rng, {"day": 6.5, "night": 1.5, "infrared": 2})
        sun, fill = (unit(rng.normal(0, 1, 3) * [1, 0.4, 1] + [0, 0.4, 0.4]) for _ in range(2))
        levels = {"day": (0.75, 1.6 * rng.beta(0.6, 1.2), 0.8), "night": (0.07, 0.2, 0.22), "infrared": (0.08, 0, 1.1)}
        cast = 0.3 if kind == "night" else 0.1
        sky, sunlight, filllight = (
            level * rng.uniform(0.5, 1.4) * np.exp(rng.normal(0, cast, 3)) for level in levels[kind]
        )
        return Light(kind, sky, sun, sunlight, fill, filllight, rng.normal(0, 1.3, 3))


def backdrop(rng: Random, size: tuple[int, int], light: Light) -> Image:
    """What the windows show: often burnt out by day, and black to infrared.

    It is upside down, so that the people in it pass for patterns.
    """
    outside = cv2.resize(assets.pattern(rng)[::-1, :, :3], size)
    gain = {"day": rng.uniform(0.8, 2.2), "night": rng.uniform(0.03, 0.4), "infrared": rng.uniform(0, 0.1)}[light.kind]
    return np.asarray(cv2.convertScaleAbs(outside, alpha=gain, beta=rng.uniform(0, 90) * (light.kind == "day")))


class Renderer:
    def __init__(self) -> None:
        self.context = moderngl.create_context(standalone=True, backend="egl")
        self.context.gc_mode = "auto"
        self.context.enable(moderngl.DEPTH_TEST)
        self.program = self.context.program(vertex_shader=VERTEX, fragment_shader=FRAGMENT)
        self.targets: dict[tuple[int, int], moderngl.Framebuffer] = {}

    def texture(self, image: Image) -> moderngl.Texture:
        return self.context.texture(image.shape[1::-1], 4, np.ascontiguousarray(image))

    def load(self, mesh: Mesh) -> moderngl.VertexArray:
        values = self.context.buffer(np.hstack([mesh.points, mesh.normals, mesh.surface], dtype=np.float32))
        layout = (values, "3f 3f 2f 3f 3f", "point", "normal", "uv", "colour", "finish")
        return self.context.vertex_array(
            self.program, [layout], self.context.buffer(np.ascontiguousarray(mesh.triangles))
        )

    def draw(
        self, camera: Camera, light: Light, outside: Image, things: list[tuple[moderngl.VertexArray, moderngl.Texture]]
    ) -> tuple[Image, Image]:
        """The picture, and the `Part` that each of its pixels shows."""
        if camera.size not in self.targets:
            self.targets[camera.size] = self.context.simple_framebuffer(camera.size)
        target, infrared = self.targets[camera.size], light.kind == "infrared"
        target.use()
        target.clear(alpha=1)
        uniforms = {
            "axes": camera.axes.T,
            "eye": camera.position,
            "focal": 2 * camera.focal / np.array(camera.size) * [1, -1],
            "fill": camera.axes[2] if infrared else light.fill,
            "falloff": vector(0.7 * infrared, 0, 0)[:1],
            **{name: getattr(light, name) for name in ("sky", "sun", "sunlight", "filllight", "dapple")},
        }
        for name, value in uniforms.items():
            self.program[name].write(np.ascontiguousarray(value, np.float32))
        for mesh, texture in things:
            texture.use()
            mesh.render()
        pixels = np.frombuffer(target.read(components=4), np.uint8).reshape(*camera.size[::-1], 4)
        picture, parts = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), cv2.extractChannel(pixels, 3)
        cv2.copyTo(outside, (parts == 255).view(np.uint8), picture)
        if infrared:
            # Skin and cloth of every colour are pale to infrared, and the retina shines back.
            pale = (255 * np.linspace(0, 1, 256) ** 0.75).astype(np.uint8)
            picture = cv2.cvtColor(cv2.LUT(cv2.extractChannel(picture, 0), pale), cv2.COLOR_GRAY2RGB)
            picture[parts == Part.PUPIL] = int(255 * min(light.filllight[0] / 1.5, 1))
        # A camera raises its gain in the dark.
        gain = np.clip(70 / (picture[::16, ::16].mean() + 1), 1, 3)
        picture = cv2.convertScaleAbs(picture, alpha=float(gain))
        return cv2.GaussianBlur(picture, (3, 3), 0.6), parts
