// QuickJS has no locale data, and passes over these methods' arguments. Each now follows them or throws.
{
  /** @type {(name: string, fix: string) => never} */
  const refuse = (name, fix) => {
    throw new RangeError(`${name}: scripts have no locale data, so ${fix}`);
  };
  /** @type {(type: any, name: string, call: (value: any, plain: any, given: any[]) => unknown) => void} */
  const replace = ({ prototype }, name, call) => {
    const plain = prototype[name];
    /** @type {(this: unknown, ...given: unknown[]) => unknown} */
    const value = function (...given) {
      return call(this, plain, given);
    };
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  };
  /** @type {(locales: any) => string} */
  const first = (locales) => `${[locales ?? []].flat()[0] ?? ""}`.toLowerCase();
  /** @type {(locales: any, options: any) => boolean} */
  const isDefault = (locales, options) =>
    ["", "en", "en-us"].includes(first(locales)) && Object.values(options ?? {}).every((value) => value === undefined);

  for (const name of ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"]) {
    replace(Date, name, (date, plain, [locales, { timeZone = "UTC", ...options } = /** @type {any} */ ({})]) => {
      if (!isDefault(locales, options) || !/^(Etc\/)?(UTC|GMT)$/i.test(timeZone)) {
        refuse(name, "only en-US in UTC works; use toISOString, or getUTCDate and the like");
      }
      return first(locales) ? plain.call(date).replace(/(^|[ /])0(?=\d[/:])/g, "$1") : plain.call(date);
    });
  }

  for (const type of [Number, BigInt, Array, Object.getPrototypeOf(Int8Array)]) {
    replace(type, "toLocaleString", (value, plain, [locales, options]) =>
      first(locales) || !isDefault(locales, options)
        ? refuse("toLocaleString", "it takes no locale or options; use toFixed, and add any sign yourself")
        : plain.call(value),
    );
  }

  for (const name of ["toLocaleLowerCase", "toLocaleUpperCase"]) {
    replace(String, name, (text, plain, [locales]) =>
      /^(az|el|hy|lt|tr)\b/.test(first(locales)) ? refuse(name, "that language's rules are missing") : plain.call(text),
    );
  }

  // Unicode's default order: by letter, then by accent, then by case. No text throws, as one event's would fail for days.
  const LETTERS = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
  const ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304";
  /** @type {Record<string, string>} */
  const SPELLED = { ß: "ss\u0338", æ: "ae\u0338", œ: "oe\u0338", ø: "o\u0338", đ: "d\u0338", ł: "l\u0338" };
  /** @type {(order: string, text: string) => string} */
  const ranks = (order, text) =>
    text.replace(/[^]/g, (one) => (order.includes(one) ? String.fromCharCode(order.indexOf(one) + 1) : one));
  // A sort compares each text many times, within the script's 50 ms.
  const keys = new Map();
  /** @type {(text: string) => string} */
  const sortKey = (text) => {
    if (!keys.has(text)) {
      const apart = text.normalize("NFD");
      const lower = apart.toLowerCase().replace(/[ßæœøđł]/g, (letter) => SPELLED[letter]);
      const letters = ranks(LETTERS, lower.replace(/[\u0300-\u036f]/g, ""));
      const accents = ranks(`\0${ACCENTS}`, lower.replace(/[^\u0300-\u036f]/g, "\0"));
      keys.set(text, [letters, accents, apart.replace(/\P{Lu}/gu, "0")].join("\0"));
    }
    return keys.get(text);
  };
  replace(String, "localeCompare", (text, _, given) => {
    if (given.length > 1 && !isDefault(given[1], given[2])) {
      refuse("localeCompare", "only en-US works, with no options; compare with < and >");
    }
    const one = sortKey(`${text}`);
    const other = sortKey(`${given[0]}`);
    return one < other ? -1 : Number(one > other);
  });
}
