"""The classes that a page's text and shapes may have.

Colours are JupyterLab's variables. Their fallbacks are for GitHub, for Colab's light theme, and for
VS Code, which puts widgets on white whatever its theme.
"""

WIDTH = 760  # pixels, of the saved picture
GAP, INSET = 8, 12

# A colour's class sets --c, for the element and all inside it. A shape's class paints with --c.
SHARED = """
.fc {
  --ink: var(--jp-ui-font-color1, #1f2328); --muted: var(--jp-ui-font-color2, #656d76);
  --paper: var(--jp-layout-color0, #ffffff); --rule: var(--jp-border-color2, #e0e0e0);
  --blue: var(--jp-brand-color1, #4477aa); --orange: var(--jp-warn-color1, #ee7733);
  --red: color-mix(in srgb, var(--jp-error-color1, #cf222e) 80%, var(--ink));
  --c: var(--ink); color: var(--c); fill: var(--c);
  font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif;
}
.fc text { fill: var(--c); font-variant-numeric: tabular-nums; white-space: pre }
.fc .yours { --c: var(--orange) }
.fc .step { --c: var(--blue) }
.fc .peer { --c: #9098a1 }
.fc .wrong { --c: var(--red) }
.fc .muted { --c: var(--muted); font-size: 12px }
.fc .warning { --c: var(--red); font-weight: 600 }
.fc .verdict { font-size: 15px }
.fc .code, .fc .listing { font: 12px ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace }
.fc .small { font-size: 11px }
.fc .bold { font-weight: 600 }
.fc .solid { fill: var(--c) }
.fc .tint { fill: var(--c); fill-opacity: .25 }
.fc .hollow { fill: var(--paper); stroke: var(--c); stroke-width: 1.2 }
.fc .outline { fill: none; stroke: var(--c) }
.fc .stroke { stroke: var(--c) }
.fc .rule { stroke: var(--rule) }
.fc .paper { fill: var(--paper) }
.fc .apart { stroke: var(--paper) } /* from the shapes that it touches */
.fc .inked { --c: #1f2328 } /* for text on orange */
.fc .centred { text-anchor: middle; dominant-baseline: central }
.fc .upright { writing-mode: vertical-rl }
.fc image { image-rendering: pixelated }
"""

HTML = f"""
html[theme=dark] .fc {{ /* Colab */
  --ink: var(--colab-primary-text-color, #e8eaed); --muted: #b4b9c0; --rule: #5f6368;
  --paper: var(--colab-primary-surface-color, #383838); --blue: #64b5f6;
  --red: #f28b82;
}}
div.fc {{ max-width: {WIDTH + 100}px; container-type: inline-size; line-height: 1.45;
  background: var(--paper) }}
.fc p {{ margin: 2px 0; color: var(--c); overflow-wrap: anywhere }}
.fc p.code {{ margin: 2px 0 5px 16px }}
.fc p.listing {{ margin: 0; padding-left: 6ch; text-indent: -6ch; line-height: 18px;
  white-space: pre-wrap }}
.fc .card {{ margin: {GAP}px 0; padding: 6px {INSET}px; border-left: 4px solid var(--c);
  background: color-mix(in srgb, var(--c) 9%, transparent) }}
.fc .card > div {{ --c: var(--ink) }}
.fc .chart {{ display: flex; margin: {GAP}px 0; overflow: auto hidden }}
.fc .chart > svg {{ flex: none; overflow: visible }}
.fc .chart > svg.fluid {{ flex: 1 }}
.fc .table {{ margin: {GAP}px 0; overflow-x: auto }}
.fc table {{ width: 100%; border-collapse: collapse; font-size: inherit }}
.fc td, .fc th {{ padding: 1px 0 1px 14px; color: var(--c); font-weight: inherit; text-align: right;
  white-space: nowrap; font-variant-numeric: tabular-nums }}
.fc tr > :first-child {{ width: 100%; padding-left: 0; text-align: left; white-space: pre-wrap }}
.fc td[colspan] {{ overflow-wrap: anywhere }}
.fc tr.ruled {{ border-top: 1px solid var(--rule) }}
.fc tr.ruled > * {{ padding-top: 4px }}
.fc tr.chosen {{ background: color-mix(in srgb, var(--blue) 16%, transparent) }}
@container (max-width: 700px) {{ .fc .tight {{ writing-mode: vertical-rl }} }}
@container (max-width: 620px) {{ .fc .minor {{ display: none }} }}
@container (max-width: 540px) {{ /* a row's figures go under its name */
  .fc table {{ display: block; font-size: 12px }}
  .fc tbody {{ display: grid; grid-template-columns: repeat(var(--figures), auto) }}
  .fc tr {{ display: grid; grid-column: 1 / -1; grid-template-columns: subgrid }}
  .fc tr > :first-child {{ grid-column: 1 / -1 }}
  .fc td, .fc th {{ padding-left: 6px }}
}}
"""
