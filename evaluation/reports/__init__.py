"""Self-contained HTML reports, with Markdown and LaTeX tables."""
