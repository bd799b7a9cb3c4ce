// Leads the eye to a failure: marks the lines that its report quotes, and scrolls to it when it has
// stopped a run of several cells.

import { isCourseNotebook, sourceOf } from "./shared.js";

const QUOTE = /\bline (\d+): {2}(.+)$/gm; // as _build/sources.py writes it

const errorsOf = (cell) =>
  Array.from({ length: cell.outputs?.length ?? 0 }, (_, place) => cell.outputs.get(place))
    .filter((output) => output.type === "error")
    .map((output) => output.toJSON());

// For each cell, the numbers of the lines that a failure in it, or further down, quotes.
function faultyLines(cells) {
  const faults = new Map(cells.map((cell) => [cell, []]));
  cells.forEach((cell, place) => {
    const report = errorsOf(cell)
      .map((error) => error.evalue)
      .join("\n");
    for (const [, number, text] of report.matchAll(QUOTE)) {
      const has = (other) =>
        sourceOf(other).split("\n")[number - 1]?.trim().startsWith(text.trim());
      faults.get(cells.slice(0, place + 1).findLast(has))?.push(Number(number));
    }
  });
  return faults;
}

export default async function (borrow) {
  const { IEditorExtensionRegistry, EditorExtensionRegistry } =
    await borrow("@jupyterlab/codemirror");
  const { INotebookTracker, NotebookActions } = await borrow("@jupyterlab/notebook");
  const { StateEffect, StateField } = await borrow("@codemirror/state");
  const { Decoration, EditorView } = await borrow("@codemirror/view");

  const marked = new WeakMap(); // by a cell's model, as its editor is made only once it is in view
  const mark = Decoration.line({ class: "fc-faulty" });
  const remark = StateEffect.define();

  function marksOf(model) {
    function fresh({ doc }) {
      const numbers = (marked.get(model) ?? []).filter((number) => number <= doc.lines);
      return Decoration.set(
        numbers.map((number) => mark.range(doc.line(number).from)),
        true,
      );
    }
    return StateField.define({
      create: fresh,
      update(marks, change) {
        if (change.effects.some((effect) => effect.is(remark))) return fresh(change.state);
        const isUntouched = (at) =>
          !change.changes.touchesRange(at, change.startState.doc.lineAt(at).to);
        return marks.update({ filter: isUntouched }).map(change.changes);
      },
      provide: (field) => EditorView.decorations.from(field),
    });
  }

  function markLines(notebook) {
    if (!isCourseNotebook(notebook.model)) return;
    const faults = faultyLines([...notebook.model.cells].filter((cell) => cell.type === "code"));
    for (const { model, editor } of notebook.widgets) {
      if (!faults.get(model)?.length && !marked.get(model)?.length) continue;
      marked.set(model, faults.get(model));
      editor?.editor.dispatch({ effects: remark.of(null) });
    }
  }

  async function reveal(notebook, cell) {
    const place = notebook.widgets.indexOf(cell);
    if (place < 0 || notebook.mode === "edit") return; // the learner is typing elsewhere
    notebook.deselectAll();
    notebook.activeCellIndex = place;
    await notebook.scrollToItem(place, "center");
    await new Promise(requestAnimationFrame);
    (cell.node.querySelector(".fc-card:not(.fc-right)") ?? cell.outputArea.node).scrollIntoView({
      block: "center",
    });
  }

  return {
    id: "fused-course:failures",
    autoStart: true,
    requires: [IEditorExtensionRegistry, INotebookTracker],
    activate(_, extensions, notebooks) {
      extensions.addExtension({
        name: "fused-course:faults",
        factory: ({ model }) => EditorExtensionRegistry.createImmutableExtension(marksOf(model)),
      });
      notebooks.widgetAdded.connect(async (_, panel) => {
        await panel.context.ready;
        markLines(panel.content);
      });
      NotebookActions.outputCleared.connect((_, { notebook }) => markLines(notebook));

      const runs = new WeakMap(); // for each notebook, the cells that are waiting, and how many began
      NotebookActions.executionScheduled.connect((_, { notebook, cell }) => {
        if (!runs.get(notebook)?.waiting.size)
          runs.set(notebook, { waiting: new Set(), length: 0 });
        runs.get(notebook).waiting.add(cell);
        runs.get(notebook).length += 1;
      });
      NotebookActions.executed.connect((_, { notebook, cell, success }) => {
        markLines(notebook);
        const run = runs.get(notebook);
        if (!run?.waiting.delete(cell) || success) return;
        runs.delete(notebook); // the kernel drops the rest
        if (run.length > 1 && isCourseNotebook(notebook.model)) reveal(notebook, cell);
      });
    },
  };
}
