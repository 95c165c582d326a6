# Copies out of the store, under the names that people open and ask for.
for study in schedule.plans:

    rule:
        name:
            f"export_figure_{study}"
        input:
            export_inputs(f"results/{study}/figures/{{name}}", ".png", ".pdf", ".csv"),
        output:
            report(
                f"results/{study}/figures/{{name}}.png",
                caption="caption.rst",
                category=study,
                subcategory="Figures",
                labels={"figure": "{name}"},
            ),
            f"results/{study}/figures/{{name}}.pdf",
            f"results/{study}/figures/{{name}}.csv",
        log:
            f"results/logs/{study}/export/figure-{{name}}.log",
        wildcard_constraints:
            name=export_names(study, "figures"),
        localrule: True
        conda:
            "../environment.yml"
        params:
            sources=export_sources,
            caption=export_caption,
        message:
            "export {output[0]}"
        shell:
            "cp {params.sources:q} $(dirname {output[0]:q}) 2> {log:q}"

    rule:
        name:
            f"export_table_{study}"
        input:
            export_inputs(f"results/{study}/tables/{{name}}", ".md", ".tex"),
        output:
            report(
                f"results/{study}/tables/{{name}}.md",
                caption="caption.rst",
                category=study,
                subcategory="Tables",
                labels={"table": "{name}"},
            ),
            f"results/{study}/tables/{{name}}.tex",
        log:
            f"results/logs/{study}/export/table-{{name}}.log",
        wildcard_constraints:
            name=export_names(study, "tables"),
        localrule: True
        conda:
            "../environment.yml"
        params:
            sources=export_sources,
            caption=export_caption,
        message:
            "export {output[0]}"
        shell:
            "cp {params.sources:q} $(dirname {output[0]:q}) 2> {log:q}"

    rule:
        name:
            f"export_results_{study}"
        input:
            export_inputs(f"results/{study}/{{name}}", ".csv"),
        output:
            report(
                f"results/{study}/{{name}}.csv",
                caption="caption.rst",
                category=study,
                subcategory="Claims and metrics",
                labels={"file": "{name}"},
            ),
        log:
            f"results/logs/{study}/export/{{name}}.log",
        wildcard_constraints:
            name=export_names(study, ""),
        localrule: True
        conda:
            "../environment.yml"
        params:
            sources=export_sources,
            caption=export_caption,
        message:
            "export {output[0]}"
        shell:
            "cp {params.sources:q} {output:q} 2> {log:q}"


rule export_page:
    input:
        export_inputs(str(PAGE), ""),
    output:
        str(PAGE),
    log:
        "results/logs/export_page.log",
    localrule: True
    conda:
        "../environment.yml"
    params:
        sources=export_sources,
    message:
        "export {output}"
    shell:
        "cp {params.sources:q} {output:q} 2> {log:q}"
