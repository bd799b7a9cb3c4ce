// Gives a course notebook and its exercises the classes that style.css goes by.

import { isCourseNotebook, sourceOf } from "./shared.js";

export default async function (borrow) {
  const { INotebookTracker } = await borrow("@jupyterlab/notebook");
  const { Debouncer } = await borrow("@lumino/polling");

  function dress(notebook) {
    notebook.toggleClass("fc-course", isCourseNotebook(notebook.model));
    const isExercise = (cell) => [cell?.model.getMetadata("tags")].flat().includes("exercise");
    notebook.widgets.forEach((cell, place, cells) => {
      const isCode = cell.model.type === "code";
      cell.toggleClass("fc-answer", isExercise(cell));
      if (isExercise(cell)) cell.updateEditorConfig({ lineNumbers: true }); // Python's too
      cell.toggleClass("fc-task", !isCode && isExercise(cells[place + 1]));
      cell.toggleClass("fc-asserts", isCode && /^\s*assert /m.test(sourceOf(cell.model)));
    });
  }

  return {
    id: "fused-course:lessons",
    autoStart: true,
    requires: [INotebookTracker],
    activate(_, notebooks) {
      notebooks.widgetAdded.connect(async (_, panel) => {
        await panel.context.ready;
        const soon = new Debouncer(() => panel.isDisposed || dress(panel.content), 200);
        panel.content.modelContentChanged.connect(() => soon.invoke());
        dress(panel.content);
      });
    },
  };
}
