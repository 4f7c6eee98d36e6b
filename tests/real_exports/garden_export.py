"""Has the Model Garden export a small random detector: FOLDER faster_rcnn|retinanet."""

import sys

from official.vision.configs import maskrcnn, retinanet
from official.vision.serving import export_saved_model_lib

folder, kind = sys.argv[1:]
if kind == "retinanet":
    experiment = retinanet.retinanet_resnetfpn_coco()
    experiment.task.export_config.output_normalized_coordinates = True
    model = experiment.task.model
    model.head.num_convs, model.head.num_filters = 0, 8
    model.detection_generator.pre_nms_score_threshold = 0.0
else:
    experiment = maskrcnn.fasterrcnn_resnetfpn_coco()
    model = experiment.task.model
    model.rpn_head.num_filters = model.detection_head.num_filters = 8
    model.detection_head.num_convs, model.detection_head.fc_dims = 0, 8
    model.roi_generator.test_num_proposals = 30
model.backbone.resnet.model_id, model.backbone.resnet.depth_multiplier = 10, 0.25
model.min_level, model.max_level, model.anchor.anchor_size = 4, 5, 4.0
model.decoder.fpn.num_filters = 8
model.norm_activation.use_sync_bn = False
model.num_classes = 3
export_saved_model_lib.export_inference_graph(
    "image_tensor", 1, [128, 128], experiment, None, folder
)
