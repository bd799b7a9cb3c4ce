// A solution or a backup looks just like the learner's own lesson. This says which it is.

import { beside, button, course, folderOf, h, strip } from "./shared.js";

const COPY = /(?:^|\/)(solutions|backups)\/([^/.]+)(?:\.\d+)?\.ipynb$/;
const WORDS = { solutions: "This is the solution.", backups: "This is a backup." };

export default async function (borrow) {
  const { INotebookTracker } = await borrow("@jupyterlab/notebook");
  const Strip = await strip(borrow);
  const connect = await course(borrow);

  async function label(panel, { ask, open, opener }) {
    const [, kind, name] = COPY.exec(panel.context.path) ?? [];
    const own = beside(folderOf(panel.context.path), `${name}.ipynb`);
    if (!kind || !(await ask("lesson", own, { notebook: { cells: [] } }))) return;
    const bar = new Strip(panel);
    const ways = [
      button("Your own lesson", () => open(own)),
      button("Course map", opener(own, "map")),
    ];
    bar.row.classList.add("fc-copy");
    bar.row.append(h("span", {}, h("strong", {}, WORDS[kind])), h("span", {}, ways));
    bar.show();
  }

  return {
    id: "fused-course:copies",
    autoStart: true,
    requires: [INotebookTracker],
    activate(app, notebooks) {
      notebooks.widgetAdded.connect((_, panel) => label(panel, connect(app)).catch(console.warn));
    },
  };
}
