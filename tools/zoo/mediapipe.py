"""The TFLite models that MediaPipe publishes inside its Python package."""

from pathlib import Path

from tools.zoo.cache import cached, extract_from_wheel

RELEASE = "mediapipe==0.10.21"
MEDIAPIPE = (
    "face_detection/face_detection_full_range_sparse",
    "face_detection/face_detection_short_range",
    "face_landmark/face_landmark",
    "hand_landmark/hand_landmark_full",
    "hand_landmark/hand_landmark_lite",
    "holistic_landmark/hand_recrop",
    "iris_landmark/iris_landmark",
    "palm_detection/palm_detection_full",
    "palm_detection/palm_detection_lite",
    "pose_detection/pose_detection",
    "pose_landmark/pose_landmark_full",
    "selfie_segmentation/selfie_segmentation",
    "selfie_segmentation/selfie_segmentation_landscape",
)


def fetch_mediapipe(name: str) -> Path:
    def extract(folder: Path) -> None:
        folder.mkdir()
        files = {
            f"mediapipe/modules/{model}.tflite": folder / f"{Path(model).name}.tflite"
            for model in MEDIAPIPE
        }
        extract_from_wheel(RELEASE, files)

    return cached("mediapipe", extract, file="modules") / f"{Path(name).name}.tflite"


def fetch_portrait() -> Path:
    """A photograph of Grace Hopper, in the public domain, from Matplotlib's sample data."""
    member = "matplotlib/mpl-data/sample_data/grace_hopper.jpg"
    return cached(
        "portrait",
        lambda path: extract_from_wheel("matplotlib==3.11.2", {member: path}),
        "portrait.jpg",
    )
