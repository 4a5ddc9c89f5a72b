from importlib import import_module

from metagrove.stages.running import logged

with logged(snakemake):
    import_module(f"metagrove.{snakemake.wildcards.package}").warm_up()
