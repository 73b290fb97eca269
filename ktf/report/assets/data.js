// Reading what page.py packed. A "cell" is one student's record on one skill that they have practised.

const WEAK_BELOW = 50;
const ENOUGH_ANSWERS = 3;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

async function unpack(text) {
  const binary = atob(text);
  const packed = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
  const inflated = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const n = bytes.length / 4;
  return new Uint32Array(n).map(
    (_, i) => bytes[i] | (bytes[n + i] << 8) | (bytes[2 * n + i] << 16) | (bytes[3 * n + i] << 24),
  );
}

function startsOf(counts) {
  const starts = new Uint32Array(counts.length + 1);
  counts.forEach((count, i) => (starts[i + 1] = starts[i] + count));
  return starts;
}

function range(start, stop) {
  return Array.from({ length: stop - start }, (_, i) => start + i);
}

async function readReport(data) {
  const column = {};
  await Promise.all(Object.entries(data.columns).map(async ([name, text]) => (column[name] = await unpack(text))));
  const firstCell = startsOf(column.skillsPractised);
  const firstAnswer = startsOf(column.listed);
  const students = data.students.map((name, number) => ({
    name,
    number,
    answers: column.answersGiven[number],
    stride: column.stride[number],
    classes: [],
  }));
  const classes = data.classes.map(([name, members]) => ({
    name,
    students: members.map((number) => students[number]),
  }));
  for (const group of classes) for (const student of group.students) student.classes.push(group.name);

  return {
    students,
    classes: classes.sort((a, b) => byName(a.name, b.name)),
    skills: data.skills,
    cellsOf: ({ number }) =>
      range(firstCell[number], firstCell[number + 1]).map((i) => ({
        number: i,
        skill: column.skill[i],
        isNew: column.skill[i] >= data.knownSkills,
        mastery: column.mastery[i],
        initial: column.initial[column.skill[i]],
        attempts: column.attempts[i],
        wins: column.wins[i],
      })),
    answersOf: ({ number }) =>
      range(firstAnswer[number], firstAnswer[number + 1]).map((i) => ({
        step: column.step[i] + 1,
        item: data.items[column.item[i]],
        correct: column.correct[i] === 1,
        day: column.day[i],
        before: column.before[i],
        after: column.after[i],
      })),
  };
}

// On a skill that the model never learned from, its estimate says little about that skill in particular.
const isJudged = (cell) => cell.attempts >= ENOUGH_ANSWERS && !cell.isNew;
const isWeak = (cell) => isJudged(cell) && cell.mastery < WEAK_BELOW;
