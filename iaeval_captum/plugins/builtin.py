"""What the package itself registers, through the hooks that any plugin uses."""

from iaeval_captum.plugins.hookspecs import Register, hookimpl


@hookimpl
def register_gec_metrics(register: Register) -> None:
    register("ppl", "iaeval_captum.gec.metrics.ppl:Perplexity")
    register("impara", "iaeval_captum.gec.metrics.impara:Impara")
    register("some", "iaeval_captum.gec.metrics.some:Some")
    register("gleu", "iaeval_captum.gec.metrics.gec_metrics_adapter:gleu")
    register("green", "iaeval_captum.gec.metrics.gec_metrics_adapter:green")
    register("errant", "iaeval_captum.gec.metrics.gec_metrics_adapter:errant")
    register("gec-metrics", "iaeval_captum.gec.metrics.gec_metrics_adapter:GecMetric")
    register("evaluate", "iaeval_captum.gec.metrics.evaluate_adapter:EvaluateMetric")


@hookimpl
def register_edit_extractors(register: Register) -> None:
    register("levenshtein", "iaeval_captum.gec.extractors.levenshtein:LevenshteinExtractor")
    register("errant", "iaeval_captum.gec.extractors.errant:ErrantExtractor")


@hookimpl
def register_influence_methods(register: Register) -> None:
    register("kernel", "iaeval_captum.influence:KernelInfluence")
    register("fs", "iaeval_captum.influence:FeatureSimilarity")
    register("gs", "iaeval_captum.influence:GradientSimilarity")
    register("rps", "iaeval_captum.influence:RepresenterPointSelection")
    register("if", "iaeval_captum.influence:InfluenceFunction")
    register("tracin", "iaeval_captum.influence:TracIn")
    register("tracin-last", "iaeval_captum.influence:LastLayerTracIn")
    register("trak", "iaeval_captum.influence:Trak")
    register("ekfac", "iaeval_captum.influence.whole_model.ekfac:EkFac")
    register("bm25", "iaeval_captum.influence.baselines:Bm25")
    register("embedding", "iaeval_captum.influence.baselines:EmbeddingSimilarity")


@hookimpl
def register_tasks(register: Register) -> None:
    home = "iaeval_captum.models.tasks"
    register("classification", f"{home}.sequences:Classification")
    register("multi-label", f"{home}.sequences:MultiLabel")
    register("regression", f"{home}.sequences:Regression")
    register("reranking", f"{home}.sequences:Reranking")
    register("token-classification", f"{home}.tagging:TokenClassification")
    register("causal-lm", f"{home}.generation:CausalLanguageModel")
    register("seq2seq", f"{home}.generation:SequenceToSequence")
