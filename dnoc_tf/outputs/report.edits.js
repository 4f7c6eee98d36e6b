// The edits that the browser keeps for `sheet`, which every tab and every later page shares.
//
// An edit is { name, photo, text, accepted, bases, saved, made, landed }:
//   name, photo  its row, and the hash of the photo that it was written for
//   bases        the texts that it may replace unasked: the one it began from, and its own downloads
//   saved        whether it has been downloaded as it is now
//   made, landed the time of the page that it was typed in, and of the first whose table has it
const edits = (() => {
  const prefix = `dnoc ${sheet.id} `, newest = `dnoc-newest ${sheet.id}`, MONTH = 30 * 864e5;
  const kept = new Map(), unstored = new Set();
  const byName = new Map(sheet.rows.map((row) => [row.name, row]));
  const byPhoto = new Map(sheet.rows.filter((row) => row.photo).map((row) => [row.photo, row]));
  const plain = (text) => text.normalize().trim().replace(/\s+/g, " ");
  const same = (first, second) => plain(first) === plain(second);
  let strays = [], failed = false;

  function withStorage(action) {
    try {
      action(localStorage);
      return true;
    } catch {
      failed = true;
    }
  }

  function put(key, edit) {
    if (edit) kept.set(key, edit); else kept.delete(key);
    const stored = withStorage((s) => edit ? s.setItem(key, JSON.stringify(edit)) : s.removeItem(key));
    if (stored) unstored.delete(key); else unstored.add(key);
  }

  function read(key, value) {
    if (!key?.startsWith(prefix) || unstored.has(key)) return;
    const edit = JSON.parse(value);
    // Release 1.2.0 stored { text, before } under the row's name.
    const older = { name: key.slice(prefix.length), photo: "", bases: [edit?.before], made: 0 };
    if (edit) kept.set(key, { ...older, ...edit }); else kept.delete(key);
  }

  // An edit goes with its photo, also to another name.
  function rowOf(edit) {
    const named = byName.get(edit.name);
    return named && (!edit.photo || named.photo === edit.photo) ? named : byPhoto.get(edit.photo) ?? named;
  }

  function doubtOf(edit, row) {
    if (edit.photo && row.photo && edit.photo !== row.photo) return "You wrote this for an earlier photo of this name.";
    if (edit.made > sheet.made || [edit.text, ...edit.bases].some((text) => same(text, row.text))) return "";
    return "The table has changed since you wrote this.";
  }

  const isInTable = (edit, row) => same(edit.text, row.text) && Boolean(edit.accepted) === row.accepted;

  // Gives each row its `key` and `edit` if it has one, and its `conflicts`.
  function sort() {
    strays = [];
    for (const row of sheet.rows) Object.assign(row, { key: null, edit: null, conflicts: [] });
    for (const [key, edit] of kept) {
      if (edit.landed && edit.landed <= sheet.made) continue;
      const row = rowOf(edit);
      if (!row) {
        if (!same(edit.text, edit.bases[0])) strays.push({ key, edit, why: `${edit.name} is no longer in the table. You wrote:` });
        continue;
      }
      const why = doubtOf(edit, row) || (row.edit ? "You also wrote this." : "");
      if (why) row.conflicts.push({ key, edit, why }); else Object.assign(row, { key, edit });
    }
  }

  function reload() {
    withStorage((s) => {
      const keys = new Set([...kept.keys(), ...Object.keys(s)]);
      for (const key of keys) read(key, s.getItem(key));
    });
    sort();
  }

  // An edit that the table has is done. It is kept a while for any older page that is still open.
  function settle() {
    for (const { key, edit, ...row } of sheet.rows) {
      if (edit && edit.made < sheet.made && !edit.landed && isInTable(edit, row)) put(key, { ...edit, landed: sheet.made });
    }
    for (const [key, edit] of kept) if (edit.landed < sheet.made - MONTH) put(key, null);
    withStorage((s) => Number(s.getItem(newest)) < sheet.made && s.setItem(newest, sheet.made));
    sort();
  }

  const stateOf = (row) => ({ text: (row.edit ?? row).text, accepted: Boolean((row.edit ?? row).accepted) });

  // Returns a step for `undo`. An edit that was downloaded stays even if it is taken back.
  function set(row, changes) {
    const key = row.key ?? `${prefix}${row.photo} ${row.name} ${sheet.made}`, before = kept.get(key);
    const bases = [...new Set([row.text, ...(row.edit?.bases ?? [])])];
    const edit = { name: row.name, photo: row.photo, ...stateOf(row), ...changes, bases, made: sheet.made };
    edit.wasSaved = Boolean(row.edit?.saved || row.edit?.wasSaved);
    const isNone = edit.text === row.text && edit.accepted === row.accepted && !edit.wasSaved;
    put(key, isNone ? null : edit);
    Object.assign(row, isNone ? { key: null, edit: null } : { key, edit });
    return { key, before, after: kept.get(key), row };
  }

  function discard(key) {
    const before = kept.get(key);
    put(key, null);
    return { key, before };
  }

  // Takes back steps, but not where another tab has edited since.
  function undo(steps) {
    reload();
    const said = (edit) => edit && JSON.stringify([edit.text, Boolean(edit.accepted)]);
    for (const { key, before, after, row } of steps.toReversed()) {
      if (said(kept.get(key)) !== said(after)) continue;
      const { text, accepted } = before ?? row;
      if (row) set(row, { text, accepted: Boolean(accepted) }); else put(key, before);
    }
    sort();
  }

  function markSaved() {
    for (const { key, edit } of sheet.rows) {
      if (edit && !edit.saved) put(key, { ...edit, saved: true, bases: [...edit.bases, edit.text] });
    }
    sort();
  }

  function isOutdated() {
    let time = 0;
    withStorage((s) => time = Number(s.getItem(newest)));
    return time > sheet.made;
  }

  reload();
  settle();
  return { reload, sort, stateOf, set, discard, undo, markSaved, isOutdated, strays: () => strays, failed: () => failed };
})();
