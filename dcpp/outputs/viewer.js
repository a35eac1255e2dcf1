// Shows the GLB that the page carries: one primitive with positions, normals, texture coordinates and one picture.
const [canvas, status, clay] = ["viewer", "status", "clay"].map((id) => document.getElementById(id));

const VERTEX = `#version 300 es
in vec3 POSITION, NORMAL;
in vec2 TEXCOORD_0;
uniform vec4 ball;  // centre and radius
uniform vec3 view;  // azimuth, elevation, zoom
out vec3 normal;
out vec2 uv;
vec3 turned(vec3 p) {
  vec2 c = cos(view.xy), s = sin(view.xy);
  p.xz = vec2(c.x * p.x - s.x * p.z, s.x * p.x + c.x * p.z);
  return vec3(p.x, c.y * p.y - s.y * p.z, s.y * p.y + c.y * p.z);
}
void main() {
  vec3 p = turned((POSITION - ball.xyz) / ball.w);
  gl_Position = vec4(p.xy * 4.5 * view.z, -p.z, 5.0 - p.z);
  normal = turned(NORMAL);
  uv = TEXCOORD_0;
}`;

const FRAGMENT = `#version 300 es
precision highp float;
in vec3 normal;
in vec2 uv;
uniform sampler2D picture;
uniform bool clay;
out vec4 colour;
void main() {
  float light = 0.5 + 0.5 * dot(normalize(normal), normalize(vec3(-0.4, 0.6, 0.7)));
  colour = vec4(clay ? vec3(0.2 + 0.68 * light * light) : texture(picture, uv).rgb * (0.8 + 0.22 * light), 1.0);
}`;

function readGlb() {
  const text = atob(document.getElementById("glb").textContent);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const end = 20 + new DataView(bytes.buffer).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(bytes.subarray(20, end)));
  const data = ({ bufferView }) => {
    const { byteOffset = 0, byteLength } = gltf.bufferViews[bufferView];
    return new Uint8Array(bytes.buffer, end + 8 + byteOffset, byteLength);
  };
  return { gltf, data };
}

// Uploads the mesh, and returns the function that draws it.
async function load(gl) {
  const { gltf, data } = readGlb();
  const { attributes, indices } = gltf.meshes[0].primitives[0];
  const program = gl.createProgram();
  for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);

  const upload = (target, index) => {
    gl.bindBuffer(target, gl.createBuffer());
    gl.bufferData(target, data(gltf.accessors[index]), gl.STATIC_DRAW);
    return gltf.accessors[index];
  };
  for (const [name, size] of Object.entries({ POSITION: 3, NORMAL: 3, TEXCOORD_0: 2 })) {
    upload(gl.ARRAY_BUFFER, attributes[name]);
    const location = gl.getAttribLocation(program, name);
    gl.enableVertexAttribArray(location);
    gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
  }
  const { count, componentType } = upload(gl.ELEMENT_ARRAY_BUFFER, indices);

  const [image] = gltf.images;
  const picture = await createImageBitmap(new Blob([data(image)], { type: image.mimeType }));
  gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
  gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture);
  gl.generateMipmap(gl.TEXTURE_2D);
  gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);

  const uniform = (name) => gl.getUniformLocation(program, name);
  const { min, max } = gltf.accessors[attributes.POSITION];
  const halves = max.map((high, axis) => (high - min[axis]) / 2);
  gl.uniform4f(uniform("ball"), ...halves.map((half, axis) => min[axis] + half), Math.hypot(...halves));
  gl.enable(gl.DEPTH_TEST);
  gl.enable(gl.CULL_FACE);
  gl.clearColor(1, 1, 1, 1);
  status.textContent = `${(count / 3).toLocaleString("en")} faces. Drag to turn, scroll to zoom.`;

  return ({ azimuth, elevation, zoom }) => {
    const side = Math.round(canvas.clientWidth * devicePixelRatio);
    if (canvas.width !== side || canvas.height !== side) canvas.width = canvas.height = side;
    gl.viewport(0, 0, side, side);
    gl.uniform3f(uniform("view"), azimuth, elevation, zoom);
    gl.uniform1i(uniform("clay"), clay.checked);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.drawElements(gl.TRIANGLES, count, componentType, 0);
  };
}

function control(draw) {
  const view = { azimuth: 0, elevation: 0.15, zoom: 1.15 };
  const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
  const move = (across = 0, down = 0, nearer = 0) => {
    view.azimuth -= across;
    view.elevation = clamp(view.elevation + down, -Math.PI / 2, Math.PI / 2);
    view.zoom = clamp(view.zoom * Math.exp(nearer), 0.5, 10);
    draw(view);
  };
  const step = Math.PI / 12;
  const keys = {
    ArrowLeft: [-step], ArrowRight: [step], ArrowUp: [0, -step], ArrowDown: [0, step],
    "+": [0, 0, 0.2], "-": [0, 0, -0.2],
  };
  let last;
  canvas.onpointerdown = (event) => canvas.setPointerCapture((last = event).pointerId);
  canvas.onpointermove = (event) => {
    if (event.pointerId !== last?.pointerId || !canvas.hasPointerCapture(event.pointerId)) return;
    move((event.clientX - last.clientX) / 100, (event.clientY - last.clientY) / 100);
    last = event;
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    move(0, 0, -event.deltaY / 600);
  };
  canvas.onkeydown = (event) => {
    if (!(event.key in keys) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    move(...keys[event.key]);
  };
  clay.onchange = window.onresize = () => move();
  move();
}

const gl = canvas.getContext("webgl2", { preserveDrawingBuffer: true });
if (gl) control(await load(gl));
else status.textContent = "This browser has no WebGL 2. Open mesh.glb in another viewer.";
