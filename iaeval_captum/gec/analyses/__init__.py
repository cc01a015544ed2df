"""What a corpus of attributions says about a metric. Each analysis returns plain dicts."""

from iaeval_captum.gec.analyses.error_types import bias
from iaeval_captum.gec.analyses.grouping import faithfulness
from iaeval_captum.gec.analyses.judgements import agreement
from iaeval_captum.gec.analyses.labels import reference_labels

__all__ = ["agreement", "bias", "faithfulness", "reference_labels"]
