import numpy as np
import pytest
import trimesh
from fields import FormulaPainter, ball, colour_at, painted_snowman, snowman, surface_of
from PIL import Image
from scipy import ndimage

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.surface.atlas import unwrap
from dcpp.surface.extract import extract_mesh
from dcpp.surface.raster import rasterise
from dcpp.surface.texture import default_texture_size, textured_mesh


def cross(a, b):
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def signed_areas(triangles):
    return cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]) / 2


def read(texture, uv):
    """Bilinear and repeating, as a graphics card reads."""
    places = (uv[:, ::-1] * (-1, 1) + (1, 0)).T * len(texture) - 0.5
    planes = np.moveaxis(texture.astype(float), -1, 0)
    return np.stack([ndimage.map_coordinates(plane, places, order=1, mode="grid-wrap") for plane in planes], axis=1)


def spiral_ramp(p):
    """Two and a half turns, so that one connected stretch that faces upwards lies over itself."""
    rise = (p[..., 1] - 0.3 * np.arctan2(p[..., 2], p[..., 0]) / (2 * np.pi)) % 0.3 - 0.15
    return np.max([np.abs(rise) - 0.05, np.abs(ball(p[..., ::2], 0.3, 0)) - 0.12, np.abs(p[..., 1]) - 0.4], axis=0)


def rough_ball(p):
    return ball(p, 0.3) + np.random.default_rng(0).normal(0, 0.008, p.shape[:-1])


def test_rasterising_agrees_with_a_test_of_every_texel():
    triangles = np.random.default_rng(0).uniform(0, 16, (200, 3, 2))
    centres = np.stack(np.meshgrid(np.arange(16), np.arange(16), indexing="ij"), axis=-1) + 0.5
    start, end = triangles[:, None, None], np.roll(triangles, -1, axis=1)[:, None, None]
    sides = np.sign(cross(end - start, centres[:, :, None] - start))
    expected = np.argwhere(np.abs(sides.sum(axis=-1)) == 3)
    assert sorted(zip(*rasterise(triangles), strict=True)) == list(map(tuple, expected))


def test_a_texel_on_a_shared_edge_goes_to_one_triangle():
    _, column, row = rasterise(np.array([[[0, 0], [4, 0], [4, 4]], [[0, 0], [4, 4], [0, 4]]], dtype=float))
    assert sorted(4 * row + column) == list(range(16))


@pytest.mark.parametrize(("shape", "use"), [(snowman, 0.45), (spiral_ramp, 0.4), (rough_ball, 0.15)])
def test_the_atlas_neither_overlaps_nor_mirrors(shape, use):
    mesh = extract_mesh(surface_of(shape), 3000)
    uv, uv_faces = unwrap(np.asarray(mesh.vertices), np.asarray(mesh.faces), 512)
    assert 0 < uv.min() < uv.max() < 1
    areas = signed_areas(uv[uv_faces])
    assert areas.min() > 0
    assert areas.sum() > use
    _, column, row = rasterise(uv[uv_faces] * 512)
    assert len(np.unique(row * 512 + column)) > 0.9999 * len(row)
    density = areas / mesh.area_faces
    assert np.quantile(density, 0.01) > 0.25 * np.median(density)


def test_a_face_without_area_stretches_nothing():
    box = trimesh.creation.box()
    (a, b, c), middle = box.faces[0], len(box.vertices)
    vertices = np.vstack([box.vertices, box.vertices[[a, b]].mean(axis=0)])
    faces = np.vstack([box.faces[1:], [[a, middle, c], [middle, b, c], [a, b, middle]]])
    uv, uv_faces = unwrap(vertices, faces, 512)
    areas = signed_areas(uv[uv_faces])
    np.testing.assert_allclose(areas[:11], areas[11:13].sum(), rtol=0.03)
    assert 0 < areas[-1] < 1e-4


@pytest.mark.parametrize(("level", "tolerance"), [(0, 3), (1, 4), (2, 8)])
def test_every_point_has_its_colour_also_on_seams_and_in_mip_maps(level, tolerance):
    mesh = painted_snowman()
    texture = np.asarray(Image.fromarray(mesh.texture).reduce(2**level))
    weights = np.vstack([np.eye(3), (1 - np.eye(3)) / 2, np.full(3, 1 / 3)])  # corners, edges and the middle
    points, uv = weights @ mesh.vertices[mesh.faces], weights @ mesh.uv[mesh.uv_faces]
    errors = np.abs(read(texture, uv.reshape(-1, 2)) - colour_at(points.reshape(-1, 3))).max(axis=1)
    assert errors.max() < tolerance


def test_charts_do_not_bleed_into_each_other_in_a_tiny_texture():
    surface = surface_of(snowman)
    mesh = textured_mesh(extract_mesh(surface, 1000), FormulaPainter(surface), 64)
    colours = read(mesh.texture, mesh.uv[mesh.uv_faces.ravel()])
    np.testing.assert_allclose(colours, colour_at(mesh.vertices[mesh.faces.ravel()]), atol=20)


def test_vertices_have_their_colours_and_unit_outward_normals():
    surface = surface_of(lambda p: ball(p, 0.4))
    mesh = textured_mesh(extract_mesh(surface, 500), FormulaPainter(surface), 300)
    assert mesh.texture.shape == (300, 300, 3)
    np.testing.assert_allclose(mesh.colours, colour_at(mesh.vertices), atol=2)
    np.testing.assert_allclose(mesh.normals, mesh.vertices / 0.4, atol=0.03)


@pytest.mark.parametrize(("pixels", "size"), [([256], 1024), ([512, 512], 1024), ([256, 2000], 2048)])
def test_the_default_size_follows_the_sharpest_view(pixels, size):
    views = [View(np.zeros((1, 1, 4), np.uint8), Camera.orbit(0, 0, 2.6, 30, side)) for side in pixels]
    assert default_texture_size(trimesh.creation.icosphere(radius=0.5), views) == size
