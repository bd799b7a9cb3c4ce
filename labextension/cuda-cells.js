// An editor whose first line is %%cuda speaks C++: its colours, indentation and comment key. It has
// line numbers, as reports go by them.

const MAGIC = /^%%cuda(\s|$)/;
const WORDS = "global|device|host|shared|constant|grid_constant|restrict|forceinline|launch_bounds";
const QUALIFIERS = new RegExp(`\\b__(${WORDS})__\\b(?<!//.*)`, "g"); // but not in a comment

// The dark theme leaves comments and #include lines dim, and the lessons teach in their comments.
const towardsInk = (colour) => `color-mix(in srgb, ${colour} 65%, var(--jp-ui-font-color0))`;
const CLEARER = `--jp-mirror-editor-comment-color: ${towardsInk("#408080")};
  --jp-mirror-editor-meta-color: ${towardsInk("#aa22ff")}`;

const isCuda = (doc) => MAGIC.test(doc.line(1).text);

export default async function (borrow) {
  const lab = await borrow("@jupyterlab/codemirror");
  const { indentUnit } = await borrow("@codemirror/language");
  const { Compartment, EditorState, Prec } = await borrow("@codemirror/state");
  const view = await borrow("@codemirror/view");

  // The C++ grammar takes these for ordinary names.
  function qualifiersAsKeywords() {
    const style = "color: var(--jp-mirror-editor-keyword-color); font-weight: bold";
    const decoration = view.Decoration.mark({ attributes: { style } });
    const matcher = new view.MatchDecorator({ regexp: QUALIFIERS, decoration });
    return view.ViewPlugin.define(
      (editor) => ({
        marks: matcher.createDeco(editor),
        update(change) {
          this.marks = matcher.updateDeco(change, this.marks);
        },
      }),
      { decorations: (plugin) => plugin.marks },
    );
  }

  // The notebook resets each cell's MIME type to the kernel's, so outrank that language instead.
  function followFirstLine(cuda, text) {
    const slot = new Compartment();
    const plain = [];
    return [
      slot.of(MAGIC.test(text) ? cuda : plain),
      EditorState.transactionExtender.of(({ startState, newDoc }) => {
        const wanted = isCuda(newDoc) ? cuda : plain;
        return slot.get(startState) === wanted ? null : { effects: slot.reconfigure(wanted) };
      }),
    ];
  }

  return {
    id: "fused-course:cuda-cells",
    autoStart: true,
    requires: [lab.IEditorExtensionRegistry, lab.IEditorLanguageRegistry],
    async activate(_, extensions, languages) {
      const { support } = await languages.getLanguage("text/x-c++src");
      const colours = view.EditorView.editorAttributes.of({ style: CLEARER });
      const layout = [view.lineNumbers(), indentUnit.of("  ")];
      const cuda = Prec.highest([qualifiersAsKeywords(), colours, support, layout]);
      extensions.addExtension({
        name: "fused-course:cuda",
        factory: ({ model }) =>
          lab.EditorExtensionRegistry.createImmutableExtension(
            followFirstLine(cuda, model.sharedModel.getSource()),
          ),
      });
    },
  };
}
