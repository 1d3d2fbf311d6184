"""Write a page that shows a dataset's clips, labels, scores, duplicates, failures and warnings."""

import argparse

from clipshard.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("output_path", metavar="OUT", help="The dataset's folder. The page is OUT/_meta/report.html.")
    parser.add_argument("--overwrite", action="store_true", help="Replace a report.html that clipshard did not write.")


def run(arguments: argparse.Namespace) -> int:
    return report_and_tell(arguments.output_path, arguments.overwrite)


def report_and_tell(output_path: str, overwrite: bool = False) -> int:
    from clipshard.report.page import write_report

    report = write_report(output_path, overwrite)
    for warning in report.warnings:
        print(printable(f"Warning: {warning.title}"))
    print(printable(f"The report is {report.path}"))
    return 0 if report.is_whole else 1
