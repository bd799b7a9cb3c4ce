"""A row of controls above the page that they change."""

from collections.abc import Sequence
from typing import Any

import ipywidgets as widgets

# ipywidgets marks a widget as disconnected once it knows that its kernel has gone.
_STYLE = """<style>
.fc-controls.fc-controls { flex-flow: row wrap; align-items: center; gap: 2px 12px }
.fc-controls > .jupyter-widgets { flex: none; max-width: calc(100% - 4px) }
.fc-controls .widget-toggle-button.mod-active {
  background: var(--jp-brand-color1, #1a73e8); color: var(--jp-ui-inverse-font-color0, #ffffff);
  font-weight: 600; box-shadow: none;
}
.fc-controls.jupyter-widgets-disconnected > * { display: none }
.fc-controls.fc-controls.jupyter-widgets-disconnected::before {
  content: "The kernel that drew this has gone. Run the cell for its controls.";
  font: italic 12px system-ui, sans-serif; color: var(--jp-ui-font-color2, #80868b);
  border: none; padding: 0;
}
</style>"""


def with_controls(controls: Sequence[Any], page: Any) -> Any:
    """`page` is an HTML widget. In a narrow window the controls wrap, and none is squeezed."""
    style = widgets.HTML(_STYLE, layout={"display": "none"})
    return widgets.VBox([style, widgets.HBox(controls).add_class("fc-controls"), page])
