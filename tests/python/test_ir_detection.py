"""The layers of detectors, as OpenVINO writes and runs them."""

import numpy as np
import pytest

from cases import Fixed, assert_same, f32, noise
from ir_layers import layer
from runners import in_openvino
from tools.rivals import openvino


def odds(*shape):
    return np.random.default_rng(shape).random(shape, np.float32)


def boxes(*shape, size=40):
    rng = np.random.default_rng(shape)
    corners = rng.uniform(0, 0.6, (*shape, 2))
    return f32(np.concatenate([corners, corners + rng.uniform(0.2, 0.4, (*shape, 2))], -1) * size)


def rotated(*shape):
    return f32(odds(*shape, 5) * [8, 8, 6, 6, 6] + [1, 1, 2, 2, -3])


def rois(size):
    return np.hstack([f32([[0], [1], [1], [0], [1]]), boxes(5, size=size)])


def suppression(opset, **attributes):
    operands = boxes(1, 20), odds(1, 2, 20), 4, 0.3, 0.2
    return layer("NonMaxSuppression", opset, *operands, box_encoding="corner", **attributes)


def by_class(type, opset=8, operands=None, **attributes):
    operands = operands or (boxes(2, 12), odds(2, 3, 12))
    return layer(type, opset, *operands, score_threshold=0.25, **attributes)


def proposal(opset, images, **attributes):
    sizes = {"base_size": 8, "feat_stride": 8, "min_size": 4, "ratio": [0.5, 1.0, 2.0]}
    limits = {"pre_nms_topn": 50, "post_nms_topn": 30, "scale": [1.0, 2.0]}
    # OpenVINO leaves the scores of unused rows unset, so only the first revision has such rows.
    limits["nms_thresh"] = 0.3 if opset == 1 else 0.6
    operands = odds(images, 12, 4, 5), noise(images, 24, 4, 5) / 4, f32([32, 40, 1])
    return layer("Proposal", opset, *operands, **sizes, **limits, **attributes)


def yolo(channels, **attributes):
    fixed = {"coords": 4, "classes": 3, "num": 3, "axis": 1, "end_axis": 3, "anchors": [1.0, 2.0]}
    return layer("RegionYolo", 1, noise(2, channels, 3, 4), **fixed, **attributes)


MAPS = noise(2, 18, 9, 11)
LIMITS = {"min_size": 9.0, "nms_threshold": 0.4, "pre_nms_count": 25, "post_nms_count": 20}
POOLED = {"pooled_h": 2, "pooled_w": 3}
CASES = [
    suppression(1),
    suppression(3, output_type="i32"),
    suppression(4, output_type="i64", sort_result_descending=False),
    layer("NMSRotated", 13, rotated(2, 20), odds(2, 2, 20), 9, 0.2, 0.1, clockwise=True),
    layer("NMSRotated", 13, rotated(1, 20), odds(1, 1, 20), 9, 0.2, 0.1, clockwise=False),
    by_class("MulticlassNms", iou_threshold=0.3, sort_result_type="score", keep_top_k=7),
    by_class(
        "MulticlassNms",
        9,
        iou_threshold=0.2,
        sort_result_type="classid",
        sort_result_across_batch=True,
        normalized=False,
        nms_top_k=5,
        background_class=1,
        output_type="i32",
    ),
    by_class(
        "MulticlassNms",
        9,
        (boxes(3, 12), odds(3, 12), np.int32([5, 7])),
        iou_threshold=0.3,
        sort_result_type="classid",
    ),
    by_class("MatrixNms", sort_result_type="score", post_threshold=0.3, keep_top_k=9),
    by_class(
        "MatrixNms",
        sort_result_type="score",
        sort_result_across_batch=True,
        decay_function="gaussian",
        gaussian_sigma=1.5,
        normalized=False,
        nms_top_k=6,
        background_class=0,
    ),
    yolo(24, do_softmax=True, mask=[0]),
    yolo(16, do_softmax=False, mask=[1, 2]),
    layer("ReorgYolo", 2, noise(2, 8, 4, 6), stride=[2]),
    layer("ROIPooling", 2, MAPS, rois(24), **POOLED, spatial_scale=0.5, method="max"),
    layer("ROIPooling", 2, MAPS, rois(1.2), **POOLED, spatial_scale=1.0, method="bilinear"),
    layer(
        "PSROIPooling",
        1,
        MAPS,
        rois(24),
        output_dim=2,
        group_size=3,
        spatial_scale=0.5,
        mode="average",
        spatial_bins_x=1,
        spatial_bins_y=1,
    ),
    layer(
        "PSROIPooling",
        1,
        MAPS,
        rois(1),
        output_dim=3,
        group_size=2,
        spatial_scale=1.0,
        mode="bilinear",
        spatial_bins_x=3,
        spatial_bins_y=2,
    ),
    *(
        layer(
            "ROIAlignRotated",
            15,
            MAPS,
            rotated(3),
            np.int32([1, 0, 1]),
            **POOLED,
            spatial_scale=0.9,
            sampling_ratio=ratio,
            clockwise_mode=clockwise,
        )
        for ratio, clockwise in [(0, True), (2, False)]
    ),
    proposal(1, 1),
    proposal(4, 2, clip_before_nms=False, clip_after_nms=True, normalize=True),
    proposal(4, 1, framework="tensorflow", box_size_scale=2.0, box_coordinate_scale=3.0),
    *(
        layer(
            "GenerateProposals",
            9,
            f32([[40, 36, 1], [30, 40, 1.2]]),
            boxes(3, 4, 3),
            noise(2, 12, 3, 4) / 4,
            odds(2, 3, 3, 4),
            **LIMITS,
            normalized=normalized,
        )
        for normalized in (True, False)
    ),
    layer(
        "ExperimentalDetectronGenerateProposalsSingleImage",
        6,
        f32([40, 36, 1]),
        boxes(36),
        noise(12, 3, 4) / 4,
        odds(3, 3, 4),
        **LIMITS,
    ),
    layer("ExperimentalDetectronTopKROIs", 6, boxes(9), odds(9), max_rois=4),
    *(
        layer(
            "ExperimentalDetectronPriorGridGenerator",
            6,
            boxes(3),
            noise(1, 2, 3, 4),
            noise(1, 3, 24, 40),
            h=0,
            w=0,
            flatten=flatten,
            stride_x=stride,
            stride_y=stride,
        )
        for flatten, stride in [(True, 4.0), (False, 0.0)]
    ),
    layer(
        "ExperimentalDetectronROIFeatureExtractor",
        6,
        boxes(9, size=400),
        noise(1, 2, 25, 25),
        noise(1, 2, 13, 13),
        output_size=3,
        sampling_ratio=2,
        pyramid_scales=[16, 32],
        aligned=True,
    ),
    *(
        layer(
            "ExperimentalDetectronDetectionOutput",
            6,
            boxes(10),
            noise(10, 12),
            odds(10, 3),
            Fixed(f32([[40, 40, 1]])),
            class_agnostic_box_regression=False,
            deltas_weights=[10.0, 10.0, 5.0, 5.0],
            max_delta_log_wh=0.2,
            max_detections_per_image=kept,
            nms_threshold=0.3,
            num_classes=3,
            post_nms_count=6,
            score_threshold=0.2,
        )
        for kept in (4, 20)
    ),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_layer(case, runner, tmp_path):
    path = tmp_path / "theirs.xml"
    openvino.save_model(case.model(), path, compress_to_fp16=False)
    assert_same(runner(path, case.inputs), in_openvino(path, case.inputs))
