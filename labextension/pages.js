// Shows one of the course's panels: its widget while the kernel that made it lives, and otherwise
// the page that was saved beside it, with a note if it had controls.

const PAGE = "application/vnd.fused-course.page+json";
const SVG = "image/svg+xml";
const WIDGET = "application/vnd.jupyter.widget-view+json";
const BEFORE_WIDGETS = -20; // a rank; the lowest wins
const GONE = ["restarting", "autorestarting", "terminating", "dead"];
const NOTE =
  "Saved picture. Run the cell for its controls (after a restart, those above it first).";

// A saved page may come from anyone, and is shown before the notebook is trusted. So only these are
// kept, none of which can run a script or a command.
const names = (text) => new Set(text.split(/\s+/));
const ELEMENTS =
  names(`style div p span table tbody tr th td svg g text tspan title rect line circle
  path polygon polyline image use defs marker pattern clipPath`);
const ATTRIBUTES =
  names(`class style id role aria-label colspan xmlns x y x1 y1 x2 y2 cx cy dx dy r rx
  d points width height transform viewBox preserveAspectRatio overflow opacity text-anchor clip-path
  fill fill-opacity stroke stroke-width stroke-dasharray stroke-linejoin marker-start marker-mid
  marker-end markerUnits patternUnits`);
const WITHIN_THE_PAGE = /^(#|data:image\/png;)/;

function harmless(html) {
  const template = document.createElement("template"); // in which nothing loads or runs
  template.innerHTML = html;
  const copy = (node) => {
    if (node instanceof Text) return [node.data];
    if (!ELEMENTS.has(node.localName)) return [];
    const element = document.createElementNS(node.namespaceURI, node.localName);
    for (const { name, value } of node.attributes) {
      const isKept = name === "href" ? WITHIN_THE_PAGE.test(value) : ATTRIBUTES.has(name);
      if (isKept) element.setAttribute(name, value);
    }
    element.append(...[...node.childNodes].flatMap(copy));
    return [element];
  };
  return [...template.content.childNodes].flatMap(copy);
}

function picture({ data, metadata }) {
  const src = `data:${SVG},${encodeURIComponent([data[SVG] ?? ""].flat().join(""))}`;
  return Object.assign(new Image(), {
    src,
    alt: metadata[SVG]?.alt ?? "",
    style: "max-width: 100%",
  });
}

function savedPage(model) {
  const { html, had_controls } = model.data[PAGE];
  const node = document.createElement("div");
  node.className = "fc-saved";
  if (had_controls) {
    const note = node.appendChild(document.createElement("div"));
    note.setAttribute("role", "note");
    note.textContent = NOTE;
    note.style.cssText = "margin: 2px 0 6px; font: italic 12px var(--jp-ui-font-family)";
    note.style.color = "var(--jp-ui-font-color2)";
  }
  // The page's styles stay in its shadow tree, and its paint within the box around that.
  const box = node.appendChild(document.createElement("div"));
  box.style.cssText = "contain: paint; padding: 2px";
  const host = box.appendChild(document.createElement("div"));
  host.attachShadow({ mode: "open" }).append(...(html ? harmless(html) : [picture(model)]));
  return node;
}

export default async function (borrow) {
  const { Panel, Widget } = await borrow("@lumino/widgets");
  const { Signal } = await borrow("@lumino/signaling");

  // The widgets that a notebook's present kernel has made since the notebook was opened.
  class LiveWidgets {
    ids = new Set();
    lost = new Signal(this);

    constructor({ sessionContext, content }) {
      this.rendermime = content.rendermime;
      sessionContext.iopubMessage.connect((_, { header, content }) => {
        if (header.msg_type === "comm_open") this.ids.add(content.comm_id);
      });
      sessionContext.statusChanged.connect((_, status) => GONE.includes(status) && this.forget());
      sessionContext.kernelChanged.connect(() => this.forget());
    }

    forget() {
      this.ids.clear();
      this.lost.emit();
    }
  }

  class Page extends Panel {
    constructor(live) {
      super();
      this.live = live;
      live.lost.connect(this.draw, this); // until the page is disposed of
    }

    renderModel(model) {
      this.model = model;
      return this.draw();
    }

    async draw() {
      const id = this.model.data[WIDGET]?.model_id;
      const isLive = this.live.ids.has(id) && this.live.rendermime.getFactory(WIDGET);
      const wanted = isLive ? id : this.model.data[PAGE];
      if (wanted === this.shown) return;
      this.shown = wanted;
      this.widgets[0]?.dispose();
      if (!isLive) return this.addWidget(new Widget({ node: savedPage(this.model) }));
      const widget = this.live.rendermime.createRenderer(WIDGET);
      this.addWidget(widget);
      await widget.renderModel(this.model);
    }
  }

  function createNew(notebook) {
    const live = new LiveWidgets(notebook);
    const factory = { safe: true, mimeTypes: [PAGE], createRenderer: () => new Page(live) };
    live.rendermime.addFactory(factory, BEFORE_WIDGETS);
  }

  return {
    id: "fused-course:pages",
    autoStart: true,
    activate: (app) => void app.docRegistry.addWidgetExtension("Notebook", { createNew }),
  };
}
