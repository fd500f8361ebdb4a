import subprocess
import sys


def test_importing_record_types_loads_no_image_library():
    script = (
        "import sys\n"
        "from panocli.images.boxes import Pose\n"
        "from panocli.images.exif import CaptureMetadata\n"
        "print(*sys.modules)"
    )
    loaded_modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "PIL" not in loaded_modules
    assert "cv2" not in loaded_modules
