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

  // Unicode's default order, in which Hangul syllables come later and by code point. Case only breaks a tie.
  const ORDER = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$0123456789abcdefghijklmnopqrstuvwxyz";
  const unsortable = () =>
    refuse("localeCompare", "only ASCII and Hangul in en-US work, with no options; compare with < and >");
  // A sort compares each text many times, within the script's 50 ms.
  const keys = new Map();
  /** @type {(text: string) => string} */
  const sortKey = (text) => {
    if (!keys.has(text)) {
      if (/[^\t\n\r -~가-힣]/.test(text)) unsortable();
      const ranks = text.toLowerCase().replace(/[^가-힣]/g, (letter) => String.fromCharCode(ORDER.indexOf(letter) + 1));
      keys.set(text, `${ranks}\0${text.replace(/[^A-Z]/g, "0")}`);
    }
    return keys.get(text);
  };
  replace(String, "localeCompare", (text, _, given) => {
    if (given.length > 1 && !isDefault(given[1], given[2])) unsortable();
    const one = sortKey(`${text}`);
    const other = sortKey(`${given[0]}`);
    return one < other ? -1 : Number(one > other);
  });
}
