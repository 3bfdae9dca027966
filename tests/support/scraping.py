from prometheus_client.parser import text_string_to_metric_families


class Samples:
    """The samples of one scrape of /metrics."""

    def __init__(self, text):
        self.text = text
        families = list(text_string_to_metric_families(text))
        self.all = [sample for family in families for sample in family.samples]
        self.names = {
            family.name if family.type == "histogram" else sample.name
            for family in families
            for sample in family.samples
        }
        self.series = {(sample.name, *sorted(sample.labels.items())) for sample in self.all}

    def __call__(self, name, **labels):
        """The value of the one series that has these labels."""
        [value] = [
            sample.value
            for sample in self.all
            if sample.name == f"pixrelay_{name}" and labels.items() <= sample.labels.items()
        ]
        return value

    def as_series(self, job):
        """Each value by its series, as Prometheus would store it."""

        def name(sample):
            labels = ",".join(f'{k}="{v}"' for k, v in (sample.labels | {"job": job}).items() if v)
            return f"{sample.name}{{{labels}}}"

        return {name(sample): sample.value for sample in self.all}
