// Usage: node browse.cjs CHROMIUM URL FOLDER. Opens a result's page offline, pictures it into FOLDER, and prints JSON.
const { chromium } = require("playwright-core");

const [executablePath, url, folder] = process.argv.slice(2);
const args = [
  "--disable-gpu", "--enable-unsafe-swiftshader", "--disable-quic", "--no-first-run",
  "--disable-background-networking", "--disable-component-update", "--disable-sync",
];

(async () => {
  const browser = await chromium.launch({ executablePath, args });
  try {
    const page = await browser.newPage({ offline: true });
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url().split(":")[0]));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(url);
    await page.getByText("Drag to turn").waitFor();
    await page.waitForFunction(() => document.querySelector("video").currentTime > 0);
    await page.screenshot({ path: `${folder}/page.png`, fullPage: true });

    const canvas = page.locator("canvas");
    await canvas.screenshot({ path: `${folder}/front.png` });
    const { x, y } = await canvas.boundingBox();
    await page.mouse.move(x + 20, y + 100);
    await page.mouse.down();
    await page.mouse.move(x + 20 + 314, y + 100); // half a turn
    await page.mouse.up();
    await canvas.screenshot({ path: `${folder}/back.png` });
    await page.getByLabel("Shape only").check();
    await canvas.screenshot({ path: `${folder}/shape.png` });

    const shown = await page.evaluate(() => ({
      text: document.body.innerText,
      seconds: document.querySelector("video").duration,
      pictures: [...document.images].map((image) => image.naturalWidth),
    }));
    console.log(JSON.stringify({ requests, errors, ...shown }));
  } finally {
    await browser.close();
  }
})();
