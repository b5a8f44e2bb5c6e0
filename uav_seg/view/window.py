"""Shows a scene with Open3D."""

import os
import sys
from pathlib import Path
from types import ModuleType

import numpy as np

from uav_seg.errors import InputError, UavSegError
from uav_seg.io.outputs.atomic import atomic_path
from uav_seg.view.scene import Scene

SIZE = (1400, 860)
BACKGROUND = (0.96, 0.97, 0.985)
BAND_M = 4.0  # faint bands of height give shape to what has one colour
NO_DISPLAY = "no window can be opened: view needs a display with OpenGL; without one, use xvfb-run and --picture FILE"


def load_open3d() -> ModuleType:
    """Open3D, if it can show anything here."""
    if sys.platform == "linux" and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise UavSegError(NO_DISPLAY)
    try:
        import open3d
    except (ImportError, OSError) as error:  # it is also an error of these kinds if a system library is missing
        raise UavSegError(f"view needs Open3D: pip install open3d ({error})") from error
    return open3d


def show(scene: Scene, picture: str | Path | None = None) -> None:
    """Returns when the window is closed; with `picture`, saves the first frame as PNG instead."""
    open3d, box = load_open3d(), scene.box
    centre, vectors = box.mean(axis=0), open3d.utility.Vector3dVector  # OpenGL's float32 needs small coordinates
    window = open3d.visualization.Visualizer()
    with open3d.utility.VerbosityContextManager(open3d.utility.VerbosityLevel.Error):
        if not window.create_window("uav-seg", *SIZE, visible=picture is None):
            raise UavSegError(NO_DISPLAY)
        try:
            # The view is fitted to this frame and not to the points, whose strays may be anywhere.
            frame = open3d.geometry.AxisAlignedBoundingBox(box[0] - centre - 1, box[1] - centre + 1)
            window.add_geometry(frame)
            window.remove_geometry(frame, reset_bounding_box=False)
            cloud = open3d.geometry.PointCloud(vectors(scene.points - centre))
            light = 0.9 + 0.1 * np.sin(scene.points[:, 2:] * 2 * np.pi / BAND_M)
            cloud.colors = vectors(light * scene.colours / 255)
            window.add_geometry(cloud, reset_bounding_box=False)
            for strokes in scene.strokes:
                pairs = open3d.utility.Vector2iVector(np.arange(2 * len(strokes.ends), dtype=np.int32).reshape(-1, 2))
                lines = open3d.geometry.LineSet(vectors(strokes.ends.reshape(-1, 3) - centre), pairs)
                window.add_geometry(lines.paint_uniform_color(np.divide(strokes.colour, 255)), reset_bounding_box=False)
            options, camera = window.get_render_option(), window.get_view_control()
            options.background_color, options.point_size = BACKGROUND, 2.0
            camera.set_up([0, 0, 1])
            camera.set_front([0.8, -0.3, 0.5] if np.ptp(box, axis=0).argmax() == 1 else [-0.3, -0.8, 0.5])
            camera.set_zoom(0.48)
            if picture is None:
                window.run()
                return
            with atomic_path(picture) as temporary:
                window.capture_screen_image(str(temporary), do_render=True)
                if not temporary.exists():
                    raise InputError(f"{picture}: cannot be written")
        finally:
            window.destroy_window()
