import com.linecorp.armeria.common.SessionProtocol;
import com.linecorp.armeria.server.Server;
import com.linecorp.armeria.server.ServerPort;
import io.unitycatalog.server.UnityCatalogServer;
import java.lang.reflect.Field;
import java.net.InetSocketAddress;
import java.util.List;

/** Starts Unity Catalog's server on loopback. It has no setting for that, and its own main binds every address. */
public class UnityServer {
  private static Field field(Object owner, String name) throws Exception {
    Field field = owner.getClass().getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }

  public static void main(String[] args) throws Exception {
    int port = Integer.parseInt(args[0]);
    UnityCatalogServer unity = UnityCatalogServer.builder().port(port).build();
    Object updatable = ((Server) field(unity, "server").get(unity)).config();
    Object config = field(updatable, "delegate").get(updatable);
    InetSocketAddress address = new InetSocketAddress("127.0.0.1", port);
    field(config, "ports").set(config, List.of(new ServerPort(address, SessionProtocol.HTTP)));
    unity.start();
    Thread.currentThread().join();
  }
}
